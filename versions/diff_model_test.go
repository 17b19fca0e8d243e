package versions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// shownAs returns a value of one field as another field shows it. Members pair by id, and then by name.
func shownAs(value any, from, to modelField) any {
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, element := range value {
			list = append(list, shownAs(element, from, to))
		}
		return list
	case record:
		shown, kept := record{}, to.byID(map[int]modelField{})
		for _, member := range to.members {
			i := slices.IndexFunc(from.members, func(f modelField) bool { return f.id == member.id })
			if i < 0 {
				i = slices.IndexFunc(from.members, func(f modelField) bool {
					isNested := f.members != nil || member.members != nil
					return kept[f.id].id == 0 && f.name == member.name && (!isNested || f.kind == member.kind)
				})
			}
			if i >= 0 {
				shown[member.id] = shownAs(value[from.members[i].id], from.members[i], member)
			}
		}
		return shown
	case string:
		return spell(value, to.kind)
	}
	return nil
}

// netChanges returns the rows that differ between two versions as JSON, by the kind of change.
func (r *evolvingRun) netChanges(from, to *modelVersion) map[string][]string {
	changes, old := map[string][]string{}, map[string][]string{}
	identity := func(row record) string {
		if r.keyed {
			return row[keyField].(string)
		}
		return to.table.json(row)
	}
	for _, row := range from.rows {
		shown := shownAs(row, from.table, to.table).(record)
		old[identity(shown)] = append(old[identity(shown)], to.table.json(shown))
	}
	for _, row := range to.rows {
		id, text := identity(row), to.table.json(row)
		if len(old[id]) == 0 {
			changes["insert"] = append(changes["insert"], text)
			continue
		}
		i := max(slices.Index(old[id], text), 0)
		if old[id][i] != text {
			changes["update_preimage"], changes["update_postimage"] = append(changes["update_preimage"], old[id][i]), append(changes["update_postimage"], text)
		}
		old[id] = slices.Delete(old[id], i, i+1)
	}
	for _, rows := range old {
		changes["delete"] = append(changes["delete"], rows...)
	}
	return changes
}

// checkDiff compares a folder in diff/, and the diff of two snapshots, with the difference of two plain maps.
func (r *evolvingRun) checkDiff(a, b int) {
	from, to, folder := r.versions[a], r.versions[b], fmt.Sprintf("t/diff/%d..%d", a, b)
	if from.isVacuumed || to.isVacuumed {
		if _, err := r.table.Lake().Rows(r.Context(), folder); !errors.Is(err, ErrNotFound) {
			r.Fatalf("an end of %s has been vacuumed, but it gives %v", folder, err)
		}
		return
	}
	changes, end := r.netChanges(from, to), must(r.table.Snapshot(r.Context(), fmt.Sprint(b)))
	var want []string
	for change, rows := range changes {
		for _, row := range rows {
			want = append(want, fmt.Sprintf(`%s,"_change_type":%q,"_commit_version":%d,"_commit_timestamp":%q}`, strings.TrimSuffix(row, "}"), change, b, shortTime(end.Commit.Time.String())))
		}
	}
	if got := sorted(readFolder(r.T, r.table.Lake(), folder)); !slices.Equal(got, sorted(want)) {
		r.Fatalf("%s has\n%s\nwant\n%s", folder, strings.Join(got, "\n"), strings.Join(sorted(want), "\n"))
	}

	d := must(must(r.table.Snapshot(r.Context(), fmt.Sprint(a))).Diff(r.Context(), end))
	var before, after, lines []string
	for row, err := range d.Rows(r.Context(), 0) {
		if lines = append(lines, must(row, err).String()); row.Before != nil {
			before = append(before, string(row.Before))
		}
		if row.After != nil {
			after = append(after, string(row.After))
		}
	}
	if !slices.Equal(sorted(before), sorted(slices.Concat(changes["delete"], changes["update_preimage"]))) ||
		!slices.Equal(sorted(after), sorted(slices.Concat(changes["insert"], changes["update_postimage"]))) ||
		int(d.Updated) != len(changes["update_preimage"]) || int(d.Inserted+d.Updated+d.Deleted) != len(lines) {
		r.Fatalf("the diff of v%d and v%d is %+v with\n%s\nwant\n%v", a, b, d, strings.Join(lines, "\n"), changes)
	}
	shown := 0
	for row, err := range d.Rows(r.Context(), 2) {
		if shown++; must(row, err).String() != lines[shown-1] {
			r.Fatalf("under a limit, row %d is %s and not %s", shown, row, lines[shown-1])
		}
	}
	if shown != min(len(lines), 2) {
		r.Fatalf("a limit of 2 gives %d of %d rows", shown, len(lines))
	}
}

// checkRowHistories compares the life of each row of the newest version, and of one that is gone, with the changes of each commit.
func (r *evolvingRun) checkRowHistories() {
	if !r.keyed {
		return
	}
	newest := r.versions[r.head()]
	for _, key := range append(slices.Sorted(maps.Keys(newest.rows)), spell("1", newest.table.members[0].kind)) {
		want := map[int]string{}
		for version, v := range r.versions {
			for change, rows := range v.changes {
				for _, row := range rows {
					for _, later := range r.versions[version+1:] {
						for _, to := range later.retypes {
							row = retyped(row, to).(record)
						}
					}
					if row[keyField] == key {
						want[version], _, _ = strings.Cut(change, "_")
					}
				}
			}
		}
		for e, err := range r.table.RowHistory(r.Context(), map[string]string{newest.table.members[0].name: key}) {
			last, first := int(must(e, err).Version), int(*cmp.Or(e.Since, &e.Version))
			switch change := want[last]; {
			case e.Since != nil || e.Change == "unknown":
				if !r.versions[first].isVacuumed && !r.versions[first-1].isVacuumed {
					r.Fatalf("the history of %s has %+v, but nothing there has been vacuumed", key, e)
				}
			case e.Change != change && (e.Change != "write" || change == "" || change == "delete" || !r.versions[last-1].isVacuumed):
				r.Fatalf("the history of %s has %s in v%d; want %v", key, e.Change, last, want)
			}
			maps.DeleteFunc(want, func(version int, _ string) bool { return first <= version && version <= last })
		}
		if len(want) > 0 {
			r.Fatalf("the history of %s lacks %v", key, want)
		}
	}
}
