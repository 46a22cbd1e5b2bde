# What the tests of the launcher share. They source it in a sandbox.
set -e

build() { gcc -g "$@" "$TALLY_SOURCE/tests/tools/tallyprof/programs/subject.c" -o subject; }

# await COMMAND...: until it succeeds, for half a minute at most.
await() {
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.05
  done
  echo "never succeeded: $*" >&2
  return 1
}

# serve ARGUMENT...: starts the launcher on a free port, and sets launcher, url and port.
serve() {
  tallyprof --listen=0 "$@" >out 2>err &
  launcher=$!
  trap 'touch stop; kill "$launcher" 2>/dev/null || true; wait; cat err >&2' EXIT
  await grep 'serving profiles' err
  url=$(grep -o 'http://.*' err)
  # shellcheck disable=SC2034  # For the tests.
  port=${url##*:}
}

# get PATH [CURL OPTION...] prints the body; status prints the HTTP status instead.
get() { curl --noproxy '*' -sS --fail "$url$1" "${@:2}"; }
status() { curl --noproxy '*' -sS -o body -w '%{http_code} ' "$url$1" "${@:2}"; }

has_processes() { [[ $(get / | grep -c '^  /[0-9]') == "$1" ]]; }

# Only then does a process hold one of the launcher's pipes.
is_profiling() { find "/proc/$1/fd" -lname '*/tallyprof-*/*(deleted)' | grep .; }
