package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/internal/sqlrun"
	"lakefs-mount/internal/sqltext"
	"lakefs-mount/versions"
)

// changeFlags are the pieces of SQL that a write by predicate takes.
type changeFlags struct{ wheres, sets []string }

func addWhereFlag(cmd *cobra.Command, verb string) *changeFlags {
	c := new(changeFlags)
	cmd.Flags().Func("where", verb+" the rows for which the SQL condition `P` is true", func(text string) error {
		c.wheres = append(c.wheres, text)
		return nil
	})
	return c
}

func (c *changeFlags) isGiven() bool { return len(c.wheres) > 0 }

func (c *changeFlags) parse() (*sqlrun.Change, error) {
	if len(c.wheres) > 1 {
		return nil, usagef("--where is given twice; join the conditions with AND or OR")
	}
	change := new(sqlrun.Change)
	for _, text := range c.sets {
		if err := change.Set(&sqltext.Source{Name: "--set", Text: text}); err != nil {
			return nil, err
		}
	}
	if c.isGiven() {
		return change, change.Where(&sqltext.Source{Name: "--where", Text: c.wheres[0]})
	}
	return change, nil
}

// sqlWrite is all that a write by predicate needs.
type sqlWrite struct {
	session *sqlrun.Session
	change  *sqlrun.Change
	table   *versions.Table
	inputs  []versions.Input
	options versions.WriteOptions
}

// writeBy is writeTable for a write by predicate.
func (w *writeFlags) writeBy(cmd *cobra.Command, args []string, flags *changeFlags, do func(sqlWrite) (versions.Result, error)) error {
	change, err := flags.parse()
	if err != nil {
		return err
	}
	return w.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, options versions.WriteOptions) (versions.Result, error) {
		session, err := sqlrun.Open(table.Lake())
		if err != nil {
			return versions.Result{}, err
		}
		defer session.Close()
		return do(sqlWrite{session, change, table, inputs, options})
	})
}
