package main

import (
	"slices"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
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

// orKeys checks that either --where or --keys is given. It returns the table, followed by the files of keys.
func (c *changeFlags) orKeys(args, keys []string, verb string) ([]string, error) {
	switch {
	case c.isGiven() && len(keys)+len(args) > 1:
		return nil, usagef("--where takes no file; give either it or --keys, and quote a condition that has spaces")
	case !c.isGiven() && len(keys) == 0:
		return nil, usagef("say which rows to %s with --keys FILE or --where P", verb)
	}
	return slices.Concat(args[:1], keys, args[1:]), nil // with --keys *.csv, all but the first file are arguments
}

func (c *changeFlags) parse() (*sql.Change, error) {
	if len(c.wheres) > 1 {
		return nil, usagef("--where is given twice; join the conditions with AND or OR")
	}
	change := new(sql.Change)
	for _, text := range c.sets {
		if err := change.Set(&sqltext.Fragment{Name: "--set", Text: text}); err != nil {
			return nil, err
		}
	}
	if c.isGiven() {
		return change, change.Where(&sqltext.Fragment{Name: "--where", Text: c.wheres[0]})
	}
	return change, nil
}

// sqlWrite is all that a write by predicate needs.
type sqlWrite struct {
	session *sql.Session
	change  *sql.Change
	table   *read.Table
	inputs  []input.Input
	options write.Options
}

// writeByPredicate is writeTable with an SQL session and the parsed --where and --set.
func (w *writeFlags) writeByPredicate(cmd *cobra.Command, args []string, flags *changeFlags, do func(sqlWrite) (versions.Result, error)) error {
	change, err := flags.parse()
	if err != nil {
		return err
	}
	return w.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, options versions.WriteOptions) (versions.Result, error) {
		w := sqlWrite{change: change, table: read.TableOf(table), options: write.Options(options)}
		for _, in := range inputs {
			w.inputs = append(w.inputs, input.Input{Path: in.Path, Reader: in.Reader, Format: in.Format})
		}
		w.session, err = sql.Open(w.table.Tree)
		if err != nil {
			return versions.Result{}, err
		}
		defer w.session.Close()
		return do(w)
	})
}
