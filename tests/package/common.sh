# shellcheck shell=bash disable=SC2154
# What `use` and `with-pip` share. They set `source`, and `use` also `build`, before they source this,
# which moves them into a temporary folder.

# shellcheck source=tests/support/environment.sh
source "$source/tests/support/environment.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$source/tests/package/user" "$source/examples" "$scratch"
cd "$scratch" || exit

fail() {
    echo "$*" >&2
    exit 1
}

# prints FERRYRUN PATTERN PROGRAM ARG...
prints() {
    "$1" --nodes 2,1 "${@:3}" | tee output
    grep -q "$2" output || fail "no line matches $2"
}

verifies() {
    prints "$1" ^verified "$2" --tokens 8 --hidden 64 --experts 6 --topk 2
}

# Not every file is a binary.
dynamic_sections() {
    find "$1" -type f -exec readelf -d {} + 2>/dev/null || true
}

# The trees still exist while this runs, so leaning on them would not show by failing.
stands_alone() {
    ! find "$1" -type l -lname '/*' | grep . || fail "those links leave the install"
    ! grep -rIlF -e "$source" -e "${build:-$source}" "$1" || fail "those files name the source or build tree"
    ! dynamic_sections "$1" | grep PATH | grep -F "${build:-$source}" ||
        fail "a library path names the build tree"
}

more_targets=()
build_user() {
    cmake -S user -B user-build -G Ninja -DEXAMPLES="$scratch/examples" "$@"
    cmake --build user-build --parallel "$(nproc)" --target host moe flags "${more_targets[@]}"
}

# Makes ./ferry a repository of the tree as it stands, committed or not.
commit_source() {
    git init -q -b main ferry
    git --git-dir ferry/.git --work-tree "$source" add --all
    git -C ferry -c user.name=test -c user.email=test@localhost commit -qm Ferry
}
