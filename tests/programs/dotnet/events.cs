// Makes garbage while other threads wait. Usage: events SECONDS
// It prints how long collections paused it, as JSON in nanoseconds.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;

static class Events
{
    static readonly Stopwatch Clock = Stopwatch.StartNew();
    static TimeSpan length;

    static int Left => (int)Math.Max((length - Clock.Elapsed).TotalMilliseconds, 0);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Litter()
    {
        var kept = new object[500_000];
        for (int i = 0; Left > 0; i++)
        {
            for (int j = 0; j < 1000; j++)
                kept[(i * 1000 + j) % kept.Length] = new int[8];
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Asks() => GC.Collect();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Asleep()
    {
        while (Left > 0)
            Thread.Sleep(Math.Min(Left, 50));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void OnEvent()
    {
        var never = new ManualResetEvent(false);
        while (Left > 0)
            never.WaitOne(Math.Min(Left, 50));
    }

    // Its wait ends with the process.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Idle()
    {
        while (true)
            new ManualResetEvent(false).WaitOne();
    }

    static void Main(string[] arguments)
    {
        length = TimeSpan.FromSeconds(double.Parse(arguments[0], CultureInfo.InvariantCulture));
        new Thread(Asleep).Start();
        new Thread(OnEvent).Start();
        new Thread(Idle) { IsBackground = true }.Start();
        Litter();
        Asks();
        Console.WriteLine($"{{\"gc\": {GC.GetTotalPauseDuration().Ticks * 100}}}");
        // Names are read from the live process.
        Thread.Sleep(250);
    }
}
