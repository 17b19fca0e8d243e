package localfs

import (
	"io"
	"os"
)

// Fill writes the contents of a new local file and makes them durable. The file stays open.
func Fill(file *os.File, fill func(io.Writer) error) error {
	if err := fill(&FileWriter{File: file}); err != nil {
		return err
	}
	return file.Sync()
}
