// Programs of known shape. Usage: dotnet cases.dll CASE [SECONDS [LIBRARY]]
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static unsafe class Cases
{
    static double end;
    static string library;
    static ulong seed = 1;
    public static long sink;

    [DllImport("libc")] static extern int clock_gettime(int clock, long* time);
    [DllImport("libz.so.1")]
    static extern int compress2(byte* to, ulong* room, byte* from, ulong size, int level);

    static double CpuTime()
    {
        long* time = stackalloc long[2];
        clock_gettime(2, time);
        return time[0] + time[1] / 1e9;
    }

    static bool Running() => CpuTime() < end;

    // Uneven, so that no round keeps step with the ticks.
    static int AnyUnit() => 10_000 + (int)((seed = seed * 6364136223846793005 + 1) >> 33) % 20_000;

    [MethodImpl(NoInlining)]
    public static long Spin(int count)
    {
        long total = 1;
        for (int i = 0; i < count; i++)
            total = (total * 31 + i) % 1000003;
        return total;
    }

    [MethodImpl(NoInlining)] static void Sixty(int unit) => sink += Spin(6 * unit);
    [MethodImpl(NoInlining)] static void Thirty(int unit) => sink += Spin(3 * unit);
    [MethodImpl(NoInlining)] static void Ten(int unit) => sink += Spin(unit);

    [MethodImpl(NoInlining)]
    static void Split()
    {
        while (Running())
        {
            int unit = AnyUnit();
            Sixty(unit);
            Thirty(unit);
            Ten(unit);
        }
    }

    // The same split among three of the framework's methods, which were compiled ahead of time.
    [MethodImpl(NoInlining)]
    static void Precompiled()
    {
        string[] texts = { new string('x', 1 << 20) };
        var list = new List<string>(texts);
        while (Running())
        {
            int unit = 4 * AnyUnit();
            list.ForEach(text => sink += string.GetHashCode(text.AsSpan(0, 6 * unit)));
            list.Find(text => string.GetHashCode(text.AsSpan(0, 3 * unit)) == 0);
            Array.ForEach(texts, text => sink += string.GetHashCode(text.AsSpan(0, unit)));
        }
    }

    [MethodImpl(NoInlining)]
    static void Compress()
    {
        byte[] data = new byte[1 << 16], room = new byte[1 << 17];
        for (int i = 0; i < data.Length; i++)
            data[i] = (byte)(AnyUnit() % 16);
        while (Running())
        {
            ulong size = (ulong)room.Length;
            fixed (byte* from = data, to = room)
                compress2(to, &size, from, (ulong)data.Length, 9);
        }
    }

    [UnmanagedCallersOnly] static void Inner() => sink += Spin(100_000);

    [MethodImpl(NoInlining)]
    static void Callback()
    {
        var outer = (delegate* unmanaged<delegate* unmanaged<void>, void>)
            NativeLibrary.GetExport(NativeLibrary.Load(library), "c_outer");
        while (Running())
            outer(&Inner);
    }

    [MethodImpl(NoInlining)]
    static void Lines()
    {
        while (Running())
        {
            int unit = AnyUnit();
            Spin(3 * unit); // three quarters

            Spin(unit); // a quarter
        }
    }

    [MethodImpl(NoInlining)]
    static int Recurse(int depth)
    {
        if (depth > 1)
            return Recurse(depth - 1) ^ depth;
        while (Running())
            Spin(100_000);
        return 0;
    }

    [MethodImpl(NoInlining)] static void Recursion() => sink += Recurse(900);

    // So short that most samples fall in a prologue, an epilogue, a stub, or a method with no frame.
    interface IStep { long Take(long n); }
    sealed class Near : IStep { [MethodImpl(NoInlining)] public long Take(long n) => Saves(n) + 1; }
    sealed class Far : IStep { [MethodImpl(NoInlining)] public long Take(long n) => Allots(n) + 1; }
    static object stored;

    [MethodImpl(NoInlining)] static long Leaf(long n) => n * 3;
    [MethodImpl(NoInlining)] static long Jumps(long n) => Leaf(n + 1);

    [MethodImpl(NoInlining)]
    static long Saves(long n)
    {
        long a = Leaf(n), b = Leaf(a), c = Jumps(b), d = Leaf(c), e = Leaf(d);
        return a ^ b ^ c ^ d ^ e ^ n;
    }

    [MethodImpl(NoInlining)]
    static long Allots(long n)
    {
        long* room = stackalloc long[1 + (int)(n & 7)];
        try { room[0] = Leaf(n); }
        finally { for (int i = 0; i < 2; i++) sink += Leaf(i); }
        return room[0];
    }

    [MethodImpl(NoInlining)]
    static void Edges()
    {
        IStep[] steps = { new Near(), new Far() };
        while (Running())
            for (int i = 0; i < 20_000; i++)
                sink += ((IStep)(stored = steps[i & 1])).Take(i);
    }

    [MethodImpl(NoInlining)] static void Throws() => throw new InvalidOperationException();
    [MethodImpl(NoInlining)] static int Faults(int[] none) => none.Length;

    [MethodImpl(NoInlining)]
    static void Exceptions()
    {
        while (Running())
        {
            try { Throws(); }
            catch (InvalidOperationException) when (Spin(5_000) >= 0) { Spin(5_000); }
            try { sink += Faults(null); }
            catch (NullReferenceException) { Spin(5_000); }
        }
    }

    static void EmitSpin(ILGenerator code, int padding)
    {
        for (int i = 0; i <= padding; i++)
        {
            code.Emit(OpCodes.Ldc_I4, 200_000 / (padding + 1));
            code.Emit(OpCodes.Call, typeof(Cases).GetMethod("Spin"));
            code.Emit(OpCodes.Stsfld, typeof(Cases).GetField("sink"));
        }
        code.Emit(OpCodes.Ret);
    }

    [MethodImpl(NoInlining)]
    static Action Make(string name, int number)
    {
        name = $"{name}_{number}";
        if (number % 4 != 0)
        {
            var dynamic = new DynamicMethod(name, null, null);
            EmitSpin(dynamic.GetILGenerator(), number % 3);
            return dynamic.CreateDelegate<Action>();
        }
        var type = AssemblyBuilder
            .DefineDynamicAssembly(new AssemblyName("made"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("made").DefineType("Made", TypeAttributes.Public);
        var method = type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static);
        EmitSpin(method.GetILGenerator(), 0);
        return type.CreateType().GetMethod(name).CreateDelegate<Action>();
    }

    [MethodImpl(NoInlining)] static void CallRed(int number) { Make("red", number)(); sink++; }
    [MethodImpl(NoInlining)] static void CallTan(int number) { Make("tan", number)(); sink++; }

    // The runtime gives up a heap whose methods have all gone, and so would not use it again.
    static Action kept;

    static void KeepHeap()
    {
        var method = new DynamicMethod("kept", null, null);
        method.GetILGenerator().Emit(OpCodes.Ret);
        (kept = method.CreateDelegate<Action>())();
    }

    // Frees code as soon as the runtime can, so that new code takes its place at once.
    [MethodImpl(NoInlining)]
    static void Reuse()
    {
        KeepHeap();
        for (int number = 100_000; Running(); number++)
        {
            if (AnyUnit() % 2 == 0) CallRed(number); else CallTan(number);
            for (int i = 0; number % 3 == 0 && i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    // Allocates and compiles all the time. The collector keeps its own pace, as in a server.
    [MethodImpl(NoInlining)]
    static void Churn()
    {
        KeepHeap();
        for (int number = 100_000; Running(); number++)
        {
            CallRed(number);
            CallTan(number);
            for (int i = 0; i < 2_000; i++)
                stored = new byte[100];
            if (number % 64 == 0)
                GC.Collect();
        }
    }

    [MethodImpl(NoInlining)]
    static void Plug(string colour)
    {
        var context = new AssemblyLoadContext(colour, isCollectible: true);
        var bytes = new MemoryStream(File.ReadAllBytes(Path.Combine(library, colour + ".dll")));
        context.LoadFromStream(bytes).GetType("Plugin").GetMethod(colour).CreateDelegate<Action>()();
        context.Unload();
    }

    [MethodImpl(NoInlining)] static void PlugRed() { Plug("Red"); GC.Collect(); sink++; }
    [MethodImpl(NoInlining)] static void PlugTan() { Plug("Tan"); GC.Collect(); sink++; }

    [MethodImpl(NoInlining)]
    static void Plugins()
    {
        while (Running())
            if (AnyUnit() % 2 == 0) PlugRed(); else PlugTan();
    }

    static void Main(string[] arguments)
    {
        library = arguments.Length > 2 ? arguments[2] : null;
        Console.WriteLine("running");
        end = (arguments.Length > 1 ? double.Parse(arguments[1]) : 1) + CpuTime();
        switch (arguments[0])
        {
            case "split": Split(); break;
            case "precompiled": Precompiled(); break;
            case "compress": Compress(); break;
            case "callback": Callback(); break;
            case "lines": Lines(); break;
            case "recursion": Recursion(); break;
            case "edges": Edges(); break;
            case "exceptions": Exceptions(); break;
            case "reuse": Reuse(); break;
            case "churn": Churn(); break;
            case "plugins": Plugins(); break;
            default: throw new ArgumentException(arguments[0]);
        }
        // Names are read from the live process.
        Thread.Sleep(150);
    }
}
