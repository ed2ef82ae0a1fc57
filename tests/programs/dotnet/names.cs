// Gets stuck beneath every kind of method, having written the runtime's own view of the stack.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop.Orders
{
    public struct Price { public long Cents; }

    public interface IPriced { void Total(); }

    public class Cart<TItem>
    {
        public class Line<TAmount> : IPriced
        {
            public Line() => ((IPriced)this).Total();

            void IPriced.Total() => Größe<Price, string>();

            [MethodImpl(MethodImplOptions.NoInlining)]
            void Größe<TFirst, TSecond>()
            {
                // The framework's code, compiled for a type of ours.
                new List<Price> { default }.ForEach(price => Names.Later().Wait());
            }
        }
    }

    public static class Names
    {
        public static async Task Later()
        {
            await Task.CompletedTask;
            foreach (int _ in Numbers().Select(number => number)) { }
        }

        static IEnumerable<int> Numbers()
        {
            yield return Property;
        }

        static int Property
        {
            get
            {
                var made = new DynamicMethod("made; at run time", null, null);
                var code = made.GetILGenerator();
                code.Emit(OpCodes.Call, typeof(Names).GetMethod("Finishes"));
                code.Emit(OpCodes.Ldnull);
                code.Emit(OpCodes.Call, typeof(GC).GetMethod("KeepAlive"));
                code.Emit(OpCodes.Ret);
                made.CreateDelegate<Action>()();
                return 0;
            }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Finishes()
        {
            try { GC.KeepAlive(null); }
            finally
            {
                Leaf(); // in a funclet
            }
        }

        static void Leaf()
        {
            File.WriteAllLines("trace.txt", new StackTrace(1, true).GetFrames().Select(
                frame => $"{frame.GetMethod().Name}\t{frame.GetFileLineNumber()}"));
            Console.WriteLine("stuck");
            Console.In.Read();
        }

#if QUEUED
        static void Main()
        {
            var queue = new Microsoft.VisualStudio.TestPlatform.Utilities.JobQueue<string>(
                _ => new Cart<string>.Line<int>(), "queue", 1, 1, false, Console.Error.WriteLine);
            queue.QueueJob("job", 0);
            queue.Flush();
        }
#else
        static void Main() => new Cart<string>.Line<int>();
#endif
    }
}
