// The pattern for the classes that Cases makes, each with another name for its method.

import java.util.function.LongUnaryOperator;

public class Made implements LongUnaryOperator {
    static volatile Object kept;

    static long any_000000(long count) {
        long value = count;
        for (; count > 0; count--)
            value = (value ^ value >>> 29) * 6364136223846793005L + count;
        kept = new long[64];
        return value;
    }

    public long applyAsLong(long count) {
        return any_000000(count);
    }
}
