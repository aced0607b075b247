if curl.found()
  configure_file(
    input: 'stint-push.service.in',
    output: 'stint-push.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system',
  )
endif
