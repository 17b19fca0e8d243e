package output

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"

	"lakefs-mount/internal/base"
)

// A marker's name ends in .parquet and is not hidden, so that whoever reads its folder fails on it.
var markerName = base.LazyRegexp(`^INCOMPLETE-EXPORT-[A-Z2-7]{26}\.parquet$`)

func isMarker(name string) bool { return markerName().MatchString(name) }
func newMarkerName() string     { return fmt.Sprintf("INCOMPLETE-EXPORT-%.26s.parquet", rand.Text()) }

// marker is the content of the file that stands in a folder for as long as that is incomplete.
type marker struct {
	Notice string   `json:"notice"`
	Writer *process `json:"writer,omitempty"` // on S3, which has no locks
	Files  []string `json:"files"`            // all that the export may have added
}

func (m marker) write(w io.Writer) error {
	m.Notice = "This folder is an export that is running or was killed, and lacks rows. Run the export again."
	return json.NewEncoder(w).Encode(m)
}

// parseMarker finds no files in one that is cut short, as its export has then added none.
func parseMarker(text []byte) (m marker) {
	_ = json.Unmarshal(text, &m)
	return m
}

// OccupiedError has the name of something that is in the way in a folder.
type OccupiedError string

// Error reads on from the folder's name.
func (e OccupiedError) Error() string {
	if isMarker(string(e)) {
		return fmt.Sprintf("holds %q, of another export that may still be running; wait for that, or if it was killed, empty the folder", string(e))
	}
	return fmt.Sprintf("holds %q, and export overwrites nothing; empty it, or choose another name", string(e))
}

// leftovers sorts a folder's names into the files of killed exports and their markers, and fails if it has
// any other. abandoned returns a marker's content, and false if its export may still be running.
func leftovers(names []string, abandoned func(name string) (marker, bool, error)) (files, markers []string, _ error) {
	isListed := map[string]bool{}
	for _, name := range names {
		if !isMarker(name) {
			files = append(files, name)
			continue
		}
		m, is, err := abandoned(name)
		if err != nil {
			return nil, nil, err
		} else if !is {
			return nil, nil, OccupiedError(name)
		}
		markers = append(markers, name)
		for _, file := range m.Files {
			isListed[file] = true
		}
	}
	for _, name := range files {
		if !isListed[name] {
			return nil, nil, OccupiedError(name)
		}
	}
	return files, markers, nil
}
