// Gives a compiler a few seconds of templates to instantiate and optimise.
#include <map>
#include <regex>
#include <sstream>
#include <string>

std::map<std::string, int> count_words(const std::string &text, const std::string &pattern)
{
    std::map<std::string, int> counts;
    std::regex word(pattern);
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at) {
        std::ostringstream key;
        key << std::regex_replace(at->str(), word, "<$&>");
        counts[key.str()]++;
    }
    return counts;
}
