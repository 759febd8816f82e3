# These compile and download for minutes, so they run only when named, as by `./dev installs`.
collect_ignore = ["installs"]
