# Completions for memprof. The build appends _memprof_commands, _memprof_options and _memprof_value.

# Offers the words of $2 for the last item of the comma-separated list $1.
_memprof_offer() {
  local done=${1%"${1##*,}"}
  mapfile -t COMPREPLY < <(compgen -P "$done" -W "$2" -- "${1##*,}")
}

_memprof_offer_paths() {
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$2" -- "$1")
}

# Completes $3 as the value of option $2 of command $1.
_memprof_offer_value() {
  local value
  value=$(_memprof_value "$1" "$2")
  case $value in
    FILE) _memprof_offer_paths "$3" -f ;;
    DIR) _memprof_offer_paths "$3" -d ;;
    [A-Z]*) ;;
    *) _memprof_offer "$3" "$value" ;;
  esac
}

# Completes the program that starts at word $1, and its arguments.
_memprof_offer_program() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif ((COMP_CWORD == $1)); then
    _memprof_offer_paths "${COMP_WORDS[COMP_CWORD]}" -c
  else
    _memprof_offer_paths "${COMP_WORDS[COMP_CWORD]}" -f
  fi
}

_memprof() {
  local command=${COMP_WORDS[1]} typed=${COMP_WORDS[COMP_CWORD]} at=2 word
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    _memprof_offer "$typed" "$(_memprof_commands) --help --version"
    return
  fi
  if [[ $command == c2c && ${COMP_WORDS[2]} == record ]] && ((COMP_CWORD > 2)); then
    command=record at=3
  fi

  for (( ; at < COMP_CWORD; ++at)); do
    word=${COMP_WORDS[at]}
    if [[ $(_memprof_value "$command" "$word") ]]; then
      # Bash splits --sort=mem into three words, and -e cycles:u into four.
      [[ ${COMP_WORDS[++at]} == = ]] && ((++at))
      if ((at >= COMP_CWORD)); then
        _memprof_offer_value "$command" "$word" "${typed#=}"
        return
      fi
      while [[ ${COMP_WORDS[at + 1]-} == [:=] ]]; do ((at += 2)); done
    elif [[ $word == -- || $word != -* ]] && [[ $(_memprof_value "$command" operand) == PROGRAM ]]; then
      [[ $word == -- ]] && ((++at))
      _memprof_offer_program "$at"
      return
    fi
  done

  local operand
  operand=$(_memprof_value "$command" operand)
  if ((at > COMP_CWORD)); then
    return
  elif [[ $typed == -* || -z $operand ]]; then
    _memprof_offer "$typed" "$(_memprof_options "$command") --help"
  elif [[ $operand == PROGRAM ]]; then
    _memprof_offer_program "$COMP_CWORD"
  else
    _memprof_offer_value "$command" operand "$typed"
  fi
}

complete -F _memprof memprof
