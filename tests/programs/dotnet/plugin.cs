// Compiled twice, with and without RED, into assemblies of one size and shape.
public static class Plugin
{
    static long sink;

#if RED
    public static void Red()
#else
    public static void Tan()
#endif
    {
        for (int i = 0; i < 2_000_000; i++)
            sink = (sink * 31 + i) % 1000003;
    }
}
