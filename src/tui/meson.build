library_sources += files(
  'annotation_screen.c',
  'browser.c',
  'call_rows.c',
  'chrome.c',
  'diff_screen.c',
  'feed.c',
  'figures.c',
  'flame.c',
  'focus.c',
  'grouping.c',
  'keys.c',
  'list_screen.c',
  'live_profile.c',
  'outline.c',
  'outline_draw.c',
  'profile_keys.c',
  'profile_model.c',
  'profile_screen.c',
  'sliced/inside_calls.c',
  'sliced/sliced_view.c',
  'sliced/timeline_keys.c',
  'sliced/timeline_screen.c',
  'sliced/timeline_words.c',
  'syscall_browser.c',
  'syscall_screen.c',
)

ncurses = dependency('ncursesw', required: get_option('tui'))
build_config.set10('HAVE_NCURSES', ncurses.found())
if ncurses.found()
  library_sources += files('terminal_guard.c', 'terminal.c')
  library_dependencies += ncurses
else
  library_sources += files('terminal_absent.c')
endif
