#include "source.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

static bool is_word_character(char c)
{
    return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '\\' ||
           c & 0x80;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool starts_with(std::string_view text, std::string_view start)
{
    return text.substr(0, start.size()) == start;
}

bool is_word(std::string_view token)
{
    return !token.empty() && !is_digit(token[0]) &&
           std::all_of(token.begin(), token.end(), is_word_character);
}

static size_t through(std::string_view rest, std::string_view end, size_t from)
{
    size_t found = rest.find(end, from);
    return found == std::string_view::npos ? rest.size() : found + end.size();
}

static size_t quoted_length(std::string_view rest, size_t open)
{
    size_t i = open + 1;
    while (i < rest.size() && rest[i] != rest[open] && rest[i] != '\n')
        i += rest[i] == '\\' ? 2 : 1;
    return std::min(i + 1, rest.size());
}

static size_t raw_string_length(std::string_view rest, size_t quote)
{
    size_t body = through(rest, "(", quote);
    return through(rest, ")" + std::string(rest.substr(quote + 1, body - quote - 2)) + "\"", body);
}

// An apostrophe in a number divides its digits.
static size_t number_length(std::string_view rest)
{
    size_t i = 1;
    while (i < rest.size() && (is_word_character(rest[i]) || rest[i] == '.' || rest[i] == '\''))
        i++;
    return i;
}

static size_t word_length(std::string_view rest)
{
    auto length = static_cast<size_t>(
        std::find_if_not(rest.begin(), rest.end(), is_word_character) - rest.begin());
    if (starts_with(rest.substr(length), "\""))
        for (std::string_view prefix : {"R", "LR", "uR", "UR", "u8R"})
            if (rest.substr(0, length) == prefix)
                return raw_string_length(rest, length);
    return length;
}

// Each > is a token of its own, since it may close a template's arguments. Of the other operators,
// only those that could be mistaken for a bracket, a scope or an initialiser are kept whole.
static size_t token_length(std::string_view rest)
{
    if (is_digit(rest[0]))
        return number_length(rest);
    if (is_word_character(rest[0]))
        return word_length(rest);
    if (rest[0] == '"' || rest[0] == '\'')
        return quoted_length(rest, 0);
    for (std::string_view whole : {"...", "<=>", "::", "->", "<<", "<=", ">=", "==", "!="})
        if (starts_with(rest, whole))
            return whole.size();
    return 1;
}

static size_t blank_length(std::string_view rest)
{
    if (rest[0] != '/')
        return std::isspace(static_cast<unsigned char>(rest[0])) ? 1 : 0;
    if (starts_with(rest, "//"))
        return through(rest, "\n", 2);
    return starts_with(rest, "/*") ? through(rest, "*/", 2) : 0;
}

Source::Source(std::string preprocessed) : text(std::move(preprocessed))
{
    for (size_t at = 0; at < text.size();) {
        std::string_view rest = std::string_view(text).substr(at);
        if (size_t blank = blank_length(rest)) {
            at += blank;
        } else if (rest[0] == '#') {
            at += read_directive(at);
        } else {
            tokens.push_back(rest.substr(0, token_length(rest)));
            at += tokens.back().size();
        }
    }
}

// Notes line markers, and blanks the pragmas that only nvcc knows.
size_t Source::read_directive(size_t start)
{
    std::string_view line = std::string_view(text).substr(start);
    line = line.substr(0, line.find('\n'));
    if (line.size() > 2 && is_digit(line[2]))
        line_markers.push_back(line);
    for (std::string_view pragma : {"#pragma unroll", "#pragma nounroll", "#pragma nv_",
                                    "#pragma diag_", "#pragma hd_warning_disable"})
        if (starts_with(line, pragma))
            std::fill_n(&text[start], line.size(), ' ');
    return line.size();
}

size_t Source::offset_of(std::string_view part) const
{
    return static_cast<size_t>(part.data() - text.data());
}

std::string_view Source::existing(size_t token) const
{
    if (token >= tokens.size())
        fail(token, "the file ends in the middle of a declaration or a launch");
    return tokens[token];
}

std::string Source::spelling(Span span) const
{
    std::string spelt;
    for (size_t i = span.begin; i < span.end; i++) {
        std::string_view token = existing(i);
        if (i > span.begin && tokens[i - 1].end() != token.begin())
            spelt += ' ';
        spelt += token;
    }
    return spelt;
}

Source::Edit &Source::edit_of(size_t token)
{
    return edits.try_emplace(token, Edit{std::string(existing(token)), ""}).first->second;
}

void Source::replace(size_t token, std::string replacement)
{
    edit_of(token).text = std::move(replacement);
}

void Source::erase(Span span)
{
    for (size_t i = span.begin; i < span.end; i++)
        replace(i, std::string(existing(i).size(), ' '));
}

void Source::insert_after(size_t token, const std::string &inserted)
{
    edit_of(token).after += inserted;
}

std::string Source::edited() const
{
    std::string result;
    size_t copied = 0;
    for (const auto &[token, edit] : edits) {
        size_t start = offset_of(tokens[token]);
        result.append(text, copied, start - copied).append(edit.text + edit.after);
        copied = start + tokens[token].size();
    }
    return result.append(text, copied);
}

// A line marker reads: # 12 "file" flags
void Source::fail(size_t token, const std::string &message) const
{
    const char *place = tokens.at(std::min(token, tokens.size() - 1)).data();
    auto marker = std::find_if(line_markers.rbegin(), line_markers.rend(),
                               [&](auto each) { return each.data() < place; });
    if (marker == line_markers.rend())
        throw SourceError("error: " + message);
    unsigned long line =
        strtoul(marker->data() + 1, nullptr, 10) + std::count(marker->data(), place, '\n') - 1;
    size_t name = marker->find('"') + 1;
    throw SourceError(std::string(marker->substr(name, marker->rfind('"') - name)) + ":" +
                      std::to_string(line) + ": error: " + message);
}
