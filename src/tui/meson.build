library_sources += files(
  'browser.c',
  'call_rows.c',
  'chrome.c',
  'figures.c',
  'flame.c',
  'feed.c',
  'keys.c',
  'list_screen.c',
  'outline.c',
  'outline_draw.c',
  'profile_keys.c',
  'profile_model.c',
  'profile_screen.c',
  'focus.c',
)

ncurses = dependency('ncursesw', required: get_option('tui'))
if ncurses.found()
  library_sources += files('custody.c', 'terminal.c')
  # Static where possible, so that it costs the other commands nothing at start-up.
  archives = [
    cc.find_library('ncursesw', static: true, required: false),
    cc.find_library('tinfo', static: true, required: false),
  ]
  library_dependencies += archives[0].found() and archives[1].found() ? archives : [ncurses]
else
  library_sources += files('terminal_absent.c')
endif
