package protocol

// Registry is what a gridgate answers at RegistryPath.
type Registry struct {
	// ID is the same at all of a site's brokers, each of which honours the others' tickets.
	ID string `json:"id"`
	// Brokers holds the live ones' https URLs. It is left out for the query RegistryIDOnly.
	Brokers []string `json:"brokers,omitempty"`
}

// Where the Registry is, and the query that has a broker call no other.
const (
	RegistryPath   = "/brokers"
	RegistryIDOnly = "id"
)

// RegistryHeader is on every reply of a site that has more than one address, so that no other is asked for its Registry.
const RegistryHeader = "Gridgate-Brokers"
