#include "rewrite.h"

#include <string>
#include <vector>

#include "kernels.h"
#include "syntax.h"

namespace
{

// The namespaces around the token that is being read.
class Scopes
{
  public:
    void read(const Source &source, size_t token)
    {
        if (source[token] == "{")
            names.push_back(namespace_opened_by(source, token));
        else if (source[token] == "}" && !names.empty())
            names.pop_back();
    }

    std::string qualifier() const
    {
        std::string joined = "::";
        for (const std::string &name : names)
            joined += name.empty() ? "" : name + "::";
        return joined;
    }

  private:
    static std::string namespace_opened_by(const Source &source, size_t brace)
    {
        size_t start = brace;
        while (source[start - 1] != "namespace" &&
               (is_word(source[start - 1]) || source[start - 1] == "::"))
            start--;
        return source[start - 1] == "namespace" ? source.spelling({start, brace}) : "";
    }

    std::vector<std::string> names;
};

// Makes `name[]` a reference to the block's dynamic shared memory.
void bind_to_dynamic_shared(Source &source, Span declarator)
{
    for (size_t i = declarator.begin; i < declarator.end; i = skip_in_declaration(source, i)) {
        if (is_name(source[i]) && source[i + 1] == "[") {
            source.replace(i, "(&" + std::string(source[i]) + ")");
            source.insert_after(declarator.end - 1,
                                " __attribute__((unused)) = ::ferry_cpu::DynamicShared()");
            return;
        }
    }
    source.fail(declarator.begin, "an extern __shared__ variable must be an array");
}

// A block has its OS thread to itself, so what that thread owns, the block's threads share.
void rewrite_shared(Source &source, size_t keyword)
{
    source.replace(keyword, "thread_local");
    Span declaration{statement_start(source, keyword), keyword};
    while (declaration.end < source.size() && source[declaration.end] != ";")
        declaration.end = skip(source, declaration.end);
    for (size_t i = declaration.begin; i < declaration.end; i = skip(source, i)) {
        if (source[i] != "extern")
            continue;
        source.replace(i, "static");
        for (Span declarator : split_at_commas(source, declaration))
            bind_to_dynamic_shared(source, declarator);
    }
}

// Inside an attribute, __noinline__ is GCC's and stays.
void rewrite_noinline(Source &source, size_t keyword)
{
    if (!is_one_of(source[keyword + 1], {")", ",", "]"}))
        source.replace(keyword, "__attribute__((noinline))");
}

} // namespace

void rewrite(Source &source)
{
    Scopes scopes;
    for (size_t i = 0; i < source.size(); i++) {
        std::string_view token = source[i];
        scopes.read(source, i);
        if (token == "__global__")
            rewrite_kernel(source, i, scopes.qualifier());
        else if (token == "__shared__")
            rewrite_shared(source, i);
        else if (token == "__noinline__")
            rewrite_noinline(source, i);
        else if (token == "__launch_bounds__" || token == "__maxnreg__")
            source.erase({i, skip(source, i + 1)});
        else if (token == "__cluster_dims__")
            source.fail(i, "the CPU executor has no thread block clusters");
        else if (starts_launch(source, i))
            rewrite_launch(source, i);
    }
}
