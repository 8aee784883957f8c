# Turns a command's --help, or the output of `sanity-check list`, into roff. Both start descriptions in column 31.
function text(line) {
  gsub(/^ +| +$/, "", line)
  gsub(/\\/, "\\e", line)
  gsub(/-/, "\\-", line)
  return "\\&" line
}

/^ *$/ || /\[OPTIONS\]/ { in_paragraph = 0; next }
/^[A-Z][^ ]*:$/ || /^Parameters/ { heading = $0; if (headings) print ".SS " $0; next }
# From CLI11 2.5 on, a paragraph is wrapped.
/^[^ ]/ { print (in_paragraph++ ? "" : ".PP\n") text($0); next }
tolower(heading) == "subcommands:" { next }
{
  if (match($0, / Excludes:( --[a-z-]+)+/)) {
    $0 = substr($0, 1, RSTART - 1) sprintf("%" RLENGTH "s", "") substr($0, RSTART + RLENGTH)
  }
  width = substr($0, 30, 1) == " " ? 30 : length($0)
  name = substr($0, 1, width)
  description = substr($0, width + 1)
  gsub(/ REQUIRED|TEXT:|FILE:/, " ", name)
  if (name !~ /^ *-/) sub(/ TEXT/, "", name)
  sub(/, */, ", ", name)
  gsub(/  +/, " ", name)
  if (name ~ /[^ ]/) print ".TP\n\\fB" text(name) "\\fR"
  if (description ~ /[^ ]/) print text(description)
}
