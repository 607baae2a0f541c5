#include "source.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "tokens.h"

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
        throw std::runtime_error("error: " + message);
    unsigned long line =
        strtoul(marker->data() + 1, nullptr, 10) + std::count(marker->data(), place, '\n') - 1;
    size_t name = marker->find('"') + 1;
    throw std::runtime_error(std::string(marker->substr(name, marker->rfind('"') - name)) + ":" +
                             std::to_string(line) + ": error: " + message);
}
