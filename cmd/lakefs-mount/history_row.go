package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/versions"
)

// listRowHistory lists what each version did to the row that --key names.
func listRowHistory(ctx context.Context, arg string, flags []string, limit uint, asJSON bool) error {
	table, err := openTable(ctx, arg)
	if err != nil {
		return err
	}
	info, err := table.Info(ctx)
	if err != nil {
		return err
	}
	key, err := parseKeyFlags(flags, info.Key)
	if err != nil {
		return err
	}
	list := newListing(asJSON, "VERSION", "TIME", "OPERATION", "USER", "MESSAGE", "CHANGE", "VALUES")
	err = listHistory(list, table.RowHistory(ctx, key), limit, func(e versions.RowEvent) []string {
		version, time := fmt.Sprint("v", e.Version), unknown
		if e.Since != nil {
			version = fmt.Sprint("v", *e.Since, "-", version)
		} else {
			time = e.Time.String()
		}
		return []string{version, time, e.Operation, e.User, e.Message, e.Change, e.String()}
	})
	if err == nil && list.count == 0 {
		warn("no version of %s has a row with this key", table.Name())
	}
	return err
}

// parseKeyFlags reads each --key as COLUMN=VALUE, or as several of those with commas. A value may have commas and equals
// signs itself, so a comma ends it only before a key column that has no other value. The value of a key of one column may stand alone.
func parseKeyFlags(flags, columns []string) (map[string]string, error) {
	key := map[string]string{}
	// columnAt returns the name with which a text starts, if that is a key column and an equals sign follows it.
	columnAt := func(text string) (name string) {
		for _, column := range columns {
			if len(text) > len(column) && len(column) > len(name) && strings.EqualFold(text[:len(column)+1], column+"=") {
				name = column
			}
		}
		return name
	}
	for _, flag := range flags {
		name, value, hasName := strings.Cut(flag, "=")
		if column := columnAt(flag); column != "" {
			name, value = column, flag[len(column)+1:]
		} else if !hasName && len(columns) == 1 {
			name, value = columns[0], flag
		} else if !hasName {
			return nil, usagef("--key %q names no column; write it like id=7", flag)
		}
		if _, isGiven := key[name]; isGiven {
			return nil, usagef("--key gives %q twice; give it one value", name)
		}
		key[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(key)) {
		for i := 0; i < len(key[name]); i++ {
			value := key[name]
			next := columnAt(value[i+1:])
			if _, isGiven := key[next]; value[i] == ',' && next != "" && !isGiven {
				key[name], key[next] = value[:i], value[i+len(next)+2:]
				name, i = next, -1
			}
		}
	}
	return key, nil
}
