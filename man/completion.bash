# shellcheck shell=bash disable=SC2154
# Completion for stint. The build appends _stint_commands and _stint_table, which sets `operands`
# and `options` for a command. An option maps to its kind of value, after = if that is optional.

# _stint_offer KIND TYPED: adds to COMPREPLY.
_stint_offer() {
    local typed=$2 before='' choices=()
    case $1 in
    events | processes | words*) # these come in lists, and events in groups
        before=${typed%"${typed##*[,\{]}"}
        typed=${typed#"$before"}
        ;;&
    events) choices=(-W "$("$stint" list --raw-dump 2>/dev/null)") ;;
    processes) choices=(-W "$(cd /proc && echo [0-9]*)") ;;
    words*) choices=(-W "${1#words}") ;;
    users) choices=(-u) ;;
    files | folders | programs) compopt -o filenames 2>/dev/null ;;&
    files) choices=(-f) ;;
    folders) choices=(-d) ;;
    programs) choices=(-c) ;;
    *) return ;;
    esac
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "$before" "${choices[@]}" -- "$typed")
}

# The last of bundled letters decides whether a value follows.
_stint_value_after() {
    local word=$1
    while [[ $word == -[!-]?* && -z ${options[${word:0:2}]-} ]]; do
        word=-${word:2}
    done
    value=${options[$word]-}
    value=${value##=*}
}

_stint_next_words() {
    local name
    for name in "${_stint_commands[@]}"; do
        [[ $name != "$command $current"* ]] || COMPREPLY+=("${name#* }")
    done
}

_stint() {
    # COMP_WORDS is cut at the colons of event names, so the line is split anew.
    local line=${COMP_LINE:0:COMP_POINT} words word
    # shellcheck disable=SC2162
    read -a words <<<"$line"
    [[ $line != *[!\\][[:blank:]] ]] || words+=('')
    local stint=${words[0]/#\~/$HOME} current=${words[-1]}
    local command='' operands value='' ended='' first=''
    local -A options
    _stint_table ''
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ $value ]]; then
            value=''
        elif [[ ! $ended && $word == -- ]]; then
            ended=yes
        elif [[ ! $ended && $word == -?* ]]; then
            _stint_value_after "$word"
        elif [[ ! $command || $first ]] && _stint_table "${command:+$command }$word"; then
            command=${command:+$command }$word
            first=yes
            continue
        elif [[ $operands == programs ]]; then
            ended=yes operands=files
        fi
        first=''
    done

    COMPREPLY=()
    if [[ $value ]]; then
        _stint_offer "$value" "$current"
    elif [[ ! $ended && $current == --*=* ]]; then
        value=${options[${current%%=*}]-}
        current=${current#*=}
        _stint_offer "${value#=}" "$current"
    elif [[ ! $ended && $current == -* ]]; then
        _stint_offer "words ${!options[*]}" "$current"
    else
        [[ ! $first ]] || _stint_next_words
        _stint_offer "$operands" "$current"
    fi
    # Bash replaces only what follows the last colon.
    if [[ $current == *:* && $COMP_WORDBREAKS == *:* ]]; then
        COMPREPLY=("${COMPREPLY[@]#"${current%:*}:"}")
    fi
}

complete -F _stint stint
