# Sourced before a check that has a pipe. The check fails if the last command of a pipe hid an earlier one's failure.
# `set -o pipefail` would not do: it fails `yes | head -1`, and it turns `! pytest | grep FAILED` into a pass.

nf_look() {
  # Only the check's own lines count, not those of a function or of a file that it sources.
  [ "${#FUNCNAME[@]}" -gt 1 ] && return 0
  if [ "$nf_shell" != "$BASH_SUBSHELL" ]; then  # the first command of a subshell, which inherits no EXIT trap
    nf_shell=$BASH_SUBSHELL nf_hidden=0
    trap 'nf_end $? "${PIPESTATUS[@]}"' EXIT
    return 0
  fi
  nf_note "$@"
}

nf_note() {
  local status
  if [ -d "$nf_cut_mark" ]; then
    rmdir "$nf_cut_mark"
    nf_excused=$*  # the same pipe's codes are seen several times
  elif [ "$nf_excused" != "$*" ]; then
    nf_excused=
  fi
  if [ "${!#}" = 0 ] && [ -z "$nf_excused" ]; then
    for status; do
      case $status in 0 | 141) ;; *) nf_hidden=$status ;; esac  # 141: its reader had gone
    done
  fi
}

nf_end() {
  [ "$1" = 0 ] || exit "$1"
  shift
  nf_note "$@"
  [ "$nf_hidden" = 0 ] && exit 0
  echo "A command inside a pipe failed with exit code $nf_hidden." >&2
  exit "$nf_hidden"
}

# Runs a command that may stop reading early, then reads the rest, so that the writer ends with its true exit code.
# A writer that has no end is cut off, and that is no failure.
nf_reading_on() {
  local status=0
  "$@" || status=$?
  "$nf_python" -I -S -c '
import os, select, sys, time
deadline, room = time.monotonic() + float(sys.argv[1]), 16_000_000
while room > 0 and time.monotonic() < deadline and select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
    room -= len(os.read(0, 65536) or sys.exit(0))
sys.exit(1)' "$nf_seconds" || mkdir -p "$nf_cut_mark"
  return "$status"
}

nf_python=$1 nf_seconds=$2 nf_shell=$BASH_SUBSHELL nf_hidden=0 nf_excused=
nf_cut_mark=${TMPDIR:-/tmp}/nexforge-cut-$$-$RANDOM$RANDOM$RANDOM
set -o functrace
trap 'nf_end $? "${PIPESTATUS[@]}"' EXIT
trap 'nf_look "${PIPESTATUS[@]}"' DEBUG
