library_sources += files(
  'browser.c',
  'chrome.c',
  'feed.c',
  'figures.c',
  'focus.c',
  'keys.c',
  'list_screen.c',
  'outline.c',
  'outline_draw.c',
  'screens/annotation_screen.c',
  'screens/call_rows.c',
  'screens/diff_screen.c',
  'screens/flame.c',
  'screens/grouping.c',
  'screens/live_profile.c',
  'screens/profile_keys.c',
  'screens/profile_model.c',
  'screens/profile_screen.c',
  'screens/syscall_browser.c',
  'screens/syscall_screen.c',
  'sliced/inside_calls.c',
  'sliced/sliced_view.c',
  'sliced/timeline_keys.c',
  'sliced/timeline_screen.c',
  'sliced/timeline_words.c',
)

ncurses = dependency('ncursesw', required: get_option('tui'))
build_config.set10('HAVE_NCURSES', ncurses.found())
if ncurses.found()
  library_sources += files('terminal_guard.c', 'terminal.c')
  library_dependencies += ncurses
else
  library_sources += files('terminal_absent.c')
endif
