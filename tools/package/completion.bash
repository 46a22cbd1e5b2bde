# Completion for pprof and tallyprof. The options come from --help, so they are never out of date.
# Where nothing is offered, bash completes file names.

_tallyprof_options() {
  [[ $2 == -* ]] || return 0
  local options
  options=$("${1/#\~/$HOME}" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z_]+=?).*/\2/p')
  mapfile -t COMPREPLY < <(compgen -W "$options" -- "$2")
  [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null || true
}

_tallyprof_launcher() {
  # Finds where the command begins. Bash makes words of the = and : in an option.
  local at
  for ((at = 1; at <= COMP_CWORD; ++at)); do
    case ${COMP_WORDS[at]} in
      --) ((at < COMP_CWORD && ++at)) && break ;;
      -o | --output | --listen | --token[_-]file) [[ ${COMP_WORDS[at + 1]-} == = ]] || ((++at)) ;;
      = | :) ((++at)) ;;
      -*) ;;
      *) break ;;
    esac
  done
  if ((at > COMP_CWORD)); then
    _tallyprof_options "$@"
  elif declare -F _command_offset >/dev/null; then
    _command_offset "$at"
  elif ((at == COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "$2")
  fi
}

complete -o default -F _tallyprof_options pprof google-pprof
complete -o default -F _tallyprof_launcher tallyprof
