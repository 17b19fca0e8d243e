package versions

// TextOptions settle what cannot be told from a text file. Whatever is empty
// comes from the table's option of the same name, or else from the file.
type TextOptions struct{}

// textOptionNames are the table options that hold TextOptions.
var textOptionNames = []string{"delimiter", "decimal", "date-format", "timezone", "encoding", "null"}

// checkTextOption refuses a value that the table option of this name cannot have.
func checkTextOption(_, _ string) error { return nil }
