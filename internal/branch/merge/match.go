package merge

import (
	"cmp"
	"slices"

	"lakefs-mount/schema"
)

// This file finds which fields of the three sides are one field.

func (c *columns) addTwins(a, b int32) {
	if pair := [2]int32{min(a, b), max(a, b)}; a != b && !slices.Contains(c.twins, pair) {
		c.twins = append(c.twins, pair)
	}
}

// eldestTwin returns the least id among a field's twins, their twins, and so on.
func (c *columns) eldestTwin(id int32) int32 {
	ids := []int32{id}
	for i := 0; i < len(ids); i++ {
		for _, pair := range c.twins {
			if at := slices.Index(pair[:], ids[i]); at >= 0 && !slices.Contains(ids, pair[1-at]) {
				ids = append(ids, pair[1-at])
			}
		}
	}
	return slices.Min(ids)
}

// match pairs fields by id, then as twins, and then by name if the first of the two passes a test. The map leads both ways.
func (c *columns) match(from, to []*schema.Field, byName func(*schema.Field) bool) map[*schema.Field]*schema.Field {
	partners := map[*schema.Field]*schema.Field{}
	pair := func(identity func(*schema.Field) any, may func(*schema.Field) bool) {
		free := map[any]*schema.Field{}
		for _, f := range to {
			if partners[f] == nil {
				free[identity(f)] = f
			}
		}
		for _, f := range from {
			if partner := free[identity(f)]; partner != nil && partners[f] == nil && partners[partner] == nil && may(f) {
				partners[f], partners[partner] = partner, f
			}
		}
	}
	pair(func(f *schema.Field) any { return f.ID }, always)
	pair(func(f *schema.Field) any { return c.eldestTwin(f.ID) }, always)
	pair(func(f *schema.Field) any { return schema.Fold(f.Name) }, byName)
	return partners
}

func always[T any](T) bool { return true }

// align lines up the fields of a struct's three versions: the target's in their order, and then the source's others.
func (c *columns) align(fields [3][]schema.Field) (aligned [][3]*schema.Field) {
	var all, added [3][]*schema.Field
	var inBase [3]map[*schema.Field]*schema.Field
	for s := range fields {
		for _, f := range fields[s] {
			all[s] = append(all[s], &f)
		}
	}
	for _, s := range []side{sourceSide, targetSide} {
		// An untyped field may get a new id with its first values. Any other field that is dropped and added again is a new one.
		inBase[s] = c.match(all[baseSide], all[s], func(f *schema.Field) bool { return f.Untyped })
		added[s] = slices.DeleteFunc(slices.Clone(all[s]), func(f *schema.Field) bool { return inBase[s][f] != nil })
	}
	onBoth := c.match(added[sourceSide], added[targetSide], always)
	for _, f := range all[targetSide] {
		was := inBase[targetSide][f]
		aligned = append(aligned, [3]*schema.Field{was, cmp.Or(inBase[sourceSide][was], onBoth[f]), f})
	}
	for _, f := range all[sourceSide] {
		if was := inBase[sourceSide][f]; inBase[targetSide][was] == nil && onBoth[f] == nil {
			aligned = append(aligned, [3]*schema.Field{was, f, nil})
		}
	}
	return aligned
}
