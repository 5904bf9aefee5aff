package linux

// legacySyscalls is empty: arm64 has only the newer forms.
var legacySyscalls []syscall
