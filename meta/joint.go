package meta

// JointRecord is the transaction record of a joint commit, which changes several tables at once. Its Commit has no version and no counts.
type JointRecord struct {
	Commit
	Members []Member `json:"members,omitempty"`
}

// Member is what a joint commit did to one table. Its Commit has the table's id, and no message.
type Member struct {
	Commit
	Name string `json:"name"` // the table's name before the commit
}
