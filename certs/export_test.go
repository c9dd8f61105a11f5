package certs

// FindCredential lets a test keep clear of the real proxy in /tmp.
var FindCredential = findCredential
