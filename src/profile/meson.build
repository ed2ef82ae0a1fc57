sources += files(
  'profile.c',
)
