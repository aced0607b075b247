# Completion for stint. The build appends __stint_commands and a line for each option.

# Whether the line so far names this command; "" is none yet.
function __stint_in -a wanted
    set -l words (commandline -opc)[2..]
    while set -q words[1]; and not contains -- $words[1] $__stint_commands
        set -e words[1]
    end
    if contains -- "$words[1] $words[2]" $__stint_commands
        test "$wanted" = "$words[1] $words[2]"
    else
        test "$wanted" = "$words[1]"
    end
end

function __stint_events
    set -l stint (commandline -opc)[1]
    set -l before (commandline -ct | string replace -r -- '^(--[^=]*=|-\w)' '' | string match -r '.*[,{]')
    printf '%s\n' "$before"($stint list --raw-dump 2>/dev/null | string split -n ' ')
end
