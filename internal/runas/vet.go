package runas

// Vet says why a gateway under root would refuse to run jobs as an account. It starts nothing.
func Vet(options Options, name string) error {
	judge := &helper{barred: options.ServiceUser}
	if options.AllowSameAccount {
		judge.barred = ""
	}
	_, err := judge.admit(name)
	return err
}
