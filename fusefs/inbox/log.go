package inbox

import (
	"os"

	"lakefs-mount/internal/lake"
)

// OpenLog opens the log in a lake's folder for appending. It quotes refused values, so it is for the lake's writers only.
func OpenLog(lakeDir string) (*os.File, error) {
	root, err := os.OpenRoot(lakeDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	d := disk{root}
	d.shutOutReaders(lake.LogFile)
	return d.openFile(lake.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
}
