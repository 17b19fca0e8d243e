package sql

import (
	"slices"
	"sync"

	"lakefs-mount/schema"
)

// typeCheck tracks whether the scans of a file have checked every sampled type on which the result may depend. A scan checks
// only the columns that it parses, and DuckDB drops a column of which it needs just the type.
type typeCheck struct {
	mutex               sync.Mutex
	isNeeded, isChecked []bool // by column
	hasEnded            bool
}

// typeFunctions show the types of columns that a statement need not name.
var typeFunctions = []string{"typeof", "pg_typeof", "describe"}

// expect marks the file's columns that a statement with these names may use.
func (c *typeCheck) expect(f *file, names []string) {
	isNamed := map[string]bool{}
	for _, name := range names {
		isNamed[schema.Fold(name)] = true
	}
	showsTypes := slices.ContainsFunc(typeFunctions, func(name string) bool { return isNamed[schema.Fold(name)] })
	c.isNeeded, c.isChecked = make([]bool, len(f.layout.Columns)), make([]bool, len(f.layout.Columns))
	for _, shown := range f.shown {
		c.isNeeded[shown.column] = showsTypes || isNamed[schema.Fold(shown.name)]
	}
}

func (c *typeCheck) startScan(unused []bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for column := range c.isNeeded {
		c.isNeeded[column] = c.isNeeded[column] || !unused[column]
	}
}

// endScan notes that a scan has read all the rows.
func (c *typeCheck) endScan(unused []bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.hasEnded = true
	for column := range c.isChecked {
		c.isChecked[column] = c.isChecked[column] || !unused[column]
	}
}

func (c *typeCheck) isDone() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for column, isNeeded := range c.isNeeded {
		if isNeeded && !c.isChecked[column] {
			return false
		}
	}
	return c.hasEnded
}
