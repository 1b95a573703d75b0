package harness

// Mask stands for a stored credential in a reply. Sent back, it keeps that credential.
const Mask = "********"

func masked(credential string) string {
	if credential == "" {
		return ""
	}

	return Mask
}

// unmasker puts stored credentials in the place of masks.
type unmasker struct {
	// redirected means that the request changes where they would be sent, or who could listen.
	redirected bool
	refusal    error
}

func (u *unmasker) take(name, sent, stored string) string {
	switch {
	case sent != Mask:
		return sent
	case stored == "":
		u.refusal = badRequestf("%s is masked, and there is no stored value to keep", name)
	case u.redirected:
		u.refusal = badRequestf("%s must be sent again when the URL, the proxy or the checking of TLS changes", name)
	}

	return stored
}
