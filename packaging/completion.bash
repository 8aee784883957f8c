# shellcheck shell=bash
# Completion for sanity-check. Commands, options and checks come from the program itself.

# _sanity_check_offer WORD...    in a list with commas, completes the last item
_sanity_check_offer() {
  local item=${cur##*,} word
  for word; do
    if [[ $word == "$item"* ]]; then COMPREPLY+=("${cur%"$item"}$word"); fi
  done
}

# _sanity_check_listed PROGRAM HEADINGS    the names under those headings of `list`
_sanity_check_listed() {
  "$1" list --config /dev/null 2>/dev/null | awk -v headings="^($2)" '/^[^ ]/ { on = $0 ~ headings; next } on { print $1 }'
}

_sanity_check_files() {
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$1" -- "$cur")
}

# shellcheck disable=SC2046,SC2086  # the words have no spaces
_sanity_check() {
  local program=$1 cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]} word command='' commands help type
  COMPREPLY=()
  # Bash splits --option=value into three words.
  if [[ $cur == = ]]; then cur=''; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD - 2]}; fi

  commands=$("$program" --help | awk 'tolower($0) == "subcommands:" { on = 1 } on && /^  [a-z]/ { printf " %s ", $1 }')
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -z $command && $commands == *" $word "* ]]; then command=$word; fi
  done
  help=$("$program" $command --help 2>/dev/null | sed -E 's/, +--/,--/; s/^ +-/-/; s/ Excludes:.*//; s/  .*//' | grep '^-')
  type=$(awk -v option=",$prev," 'index("," $1 ",", option) { print $2 }' <<<"$help")

  if [[ -z $type && $cur == -* ]]; then
    _sanity_check_offer $(grep -oE -- '--[a-z-]+' <<<"$help")
    return
  fi
  case ${type:+$prev }${type:-$command} in
    '') _sanity_check_offer $commands ;;
    --checks*) _sanity_check_offer $(_sanity_check_listed "$program" 'Checks|Presets' | grep -vx none) ;;
    --set*)
      compopt -o nospace 2>/dev/null
      _sanity_check_offer $(_sanity_check_listed "$program" Parameters | sed 's/$/=/')
      ;;
    *DIR | *FOLDER) _sanity_check_files -d ;;
    *FILE | explain) _sanity_check_files -f ;;
    *--partition* | -p*) _sanity_check_offer $(timeout 2 sinfo --noheader --format=%R 2>/dev/null) ;;
    --nodes* | -w* | nodes | history | retest | resume | certify | diagnose)
      _sanity_check_offer $(timeout 2 sinfo --noheader --Node --format=%N 2>/dev/null | sort -u)
      ;;
    --job* | report) _sanity_check_offer $(timeout 2 squeue --noheader --me --states=all --format=%A 2>/dev/null) ;;
    watch) _sanity_check_offer $(timeout 2 squeue --noheader --me --states=running --format=%A 2>/dev/null) ;;
    brake) _sanity_check_offer status on off ;;
    *\|*) _sanity_check_offer ${type//|/ } ;;
  esac
}

complete -F _sanity_check sanity-check
