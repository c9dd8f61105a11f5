package job

// Leaf is a set of slots at the bottom of a federation. A gateway that reaches one by two paths counts it once.
type Leaf struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
	Free  int    `json:"free"`
	// Via lists the ids of the gateways that have passed it up, the lowest first.
	Via []string `json:"via,omitempty"`
}

// Branch is a backend of a gateway below this one.
type Branch struct {
	// Gateway is the id of the gateway that has it.
	Gateway string `json:"gateway"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	Health  string `json:"health"`
	Drained bool   `json:"drained,omitempty"`
	Guard   string `json:"guard,omitempty"`
	Total   int    `json:"total"`
	Free    int    `json:"free"`
	// Below is set if it is a gateway in turn.
	Below []Branch `json:"below,omitempty"`
}

// Share is a gateway as one of its parents sees it.
type Share struct {
	Accepting bool
	// Foreign counts the slots that others than the parent use or wait for. From that, the parent knows its
	// room at any moment without asking again.
	Total, Foreign int
	// JobSlots is the most that one job can have.
	JobSlots int
	Leaves   []Leaf
	Runtimes []string
	// Backends is only for people to look at. Leaves is what counts.
	Backends []Branch
}

// News lists the jobs that have changed.
type News struct {
	// Cursor is where to go on from.
	Cursor  uint64
	Changed []ID
	// Unknown says that any job may have changed.
	Unknown bool
}
