#compdef stint
# Completion for stint. The build appends _stint_commands and _stint_table, which sets `specs`.

_stint_events() {
    local -a events=(${=$(${~stint} list --raw-dump 2>/dev/null)}) description
    compset -P '*[,{]'
    _wanted events description event compadd -a events
}

_stint_command() {
    local -a specs names
    if (( CURRENT == 1 )); then
        names=(${_stint_commands:#[^:]# *:*})
        _describe command names
        return
    fi
    if (( CURRENT > 2 )) && _stint_table "$words[1] $words[2]"; then
        shift words
        (( CURRENT-- ))
    elif ! _stint_table $words[1]; then
        return 1
    elif (( CURRENT == 2 )); then
        names=(${${(M)_stint_commands:#$words[1] *}#* })
        _describe command names
    fi
    _arguments -s -S $specs
}

_stint() {
    local stint=$words[1]
    local -a specs
    _stint_table ''
    _arguments -s $specs
}
