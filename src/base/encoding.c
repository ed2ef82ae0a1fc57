#include "base/encoding.h"

static int hex_digit(char letter)
{
    int small = letter | ' ';
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    return small >= 'a' && small <= 'f' ? small - 'a' + 10 : -1;
}

void url_decode(struct span text, struct strbuf *out)
{
    for (size_t i = 0; i < text.length; i++) {
        const char *at = text.data + i;
        if (*at == '%' && text.length - i > 2 && hex_decode((struct span){at + 1, 2}, out))
            i += 2;
        else
            strbuf_add_char(out, *at);
    }
}

int base64_digit(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9')
        return letter - '0' + 52;
    return letter == '+' || letter == '-' ? 62 : letter == '/' || letter == '_' ? 63 : -1;
}

static bool decode(struct span text, int (*digit_of)(char), unsigned width, struct strbuf *out)
{
    unsigned bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < text.length; i++) {
        int digit = digit_of(text.data[i]);
        if (digit < 0)
            return false;
        bits = bits << width | (unsigned)digit;
        held += width;
        if (held >= 8) {
            held -= 8;
            strbuf_add_char(out, (char)(bits >> held));
        }
    }
    return true;
}

bool base64_decode(struct span text, struct strbuf *out)
{
    struct span digits = {0};
    span_split(&text, '=', &digits);
    return decode(digits, base64_digit, 6, out);
}

bool hex_decode(struct span text, struct strbuf *out)
{
    return decode(text, hex_digit, 4, out);
}
