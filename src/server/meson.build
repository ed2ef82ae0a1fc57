sources += files()
sources += files('page.c')
