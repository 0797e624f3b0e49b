# shellcheck shell=sh
# What ci/quickstart and ci/test share. They source it from the root of the repository.

step() {
    printf '\n==> %s\n' "$*"
}

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
    if ! has apt-get; then
        echo "note: there is no apt-get here, so the equivalents of these must be installed already: $*"
        return
    fi
    for package; do
        shift
        dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || set -- "$@" "$package"
    done
    [ $# -gt 0 ] || return 0
    step "Installing $*"
    as_root apt-get update --quiet
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}

# Installs Rust, and what Unicorn's C and its bindings are built with.
need_build_tools() {
    need_packages build-essential cmake pkg-config
    set -- /usr/lib/llvm-*/lib/libclang*.so*
    [ -e "$1" ] || need_packages libclang-dev

    PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
    if ! has cargo; then
        need_packages ca-certificates curl
        step "Installing Rust"
        curl --proto '=https' --tlsv1.2 --silent --show-error --fail https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    if ! printf '%s\n' "$least" "$(rustc --version | cut -d ' ' -f 2)" | sort --version-sort --check=quiet; then
        has rustup || fail "Rust $least or later is needed; see https://rustup.rs"
        rustup toolchain install "$least" --no-self-update
        export RUSTUP_TOOLCHAIN="$least"
    fi
}
