package main

import (
	"fmt"

	"lakefs-mount/internal/base"
	"lakefs-mount/versions"
)

// printPreview shows how a dry run read its input.
func printPreview(p *versions.Preview) error {
	fmt.Printf("\nschema: %s\n\n", base.EscapeControls(p.Schema.String(), ""))
	var list *listing
	for _, row := range p.Rows {
		names, cells, err := cellsOf(row, jsonColumns(p.Schema))
		if list == nil {
			list = newListing(false, names...)
		}
		if err == nil {
			err = list.add(row, cells...)
		}
		if err != nil {
			return err
		}
	}
	if list == nil {
		return nil
	}
	return list.end()
}
