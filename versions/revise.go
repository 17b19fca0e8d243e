package versions

import (
	"context"
	"slices"

	"lakefs-mount/internal/keyed"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/stage"
	"lakefs-mount/internal/view"
)

// revise writes the bitmaps, files and index that the turn's revision needs, and makes them durable.
func (w *write) revise(ctx context.Context, s turnState, e effect, newRuns []keyindex.Run) (effect, error) {
	if !e.touches || w.options.DryRun {
		return e, nil
	}
	next, _, err := w.nextDefinition(s.state)
	if err != nil {
		return e, err
	}
	shape, err := w.draftShape(next)
	if err == nil {
		e.Result, err = s.revision.Write(ctx, shape, next.Options[mergeOption] == string(MergeOnWrite))
	}
	if err != nil {
		return e, err
	}
	var markers []keyindex.Run
	if w.evaluate != nil && len(next.Precombine) > 0 {
		deleted := slices.DeleteFunc(slices.Clone(e.Changes), func(c view.Selection) bool { return c.Change != view.Delete })
		if markers, err = keyed.Mark(ctx, w.keyedOptions(stage.Options{Draft: w.draft, ScratchDir: w.scratchDir}), shape.Selected(deleted), s.revision.Version); err != nil {
			return e, err
		}
	}
	runs, err := keyindex.Tidy(ctx, w.draft, slices.Concat(markers, newRuns, runsIn(next, s.runs)), func(entry keyindex.Entry) (bool, error) {
		return s.revision.MayHold(ctx, entry.Seq, entry.Row)
	})
	if err == nil {
		err = w.keep(ctx, s, &e, runs)
	}
	return e, err
}

// keep gives an effect its index, and makes all that it needs durable.
func (w *write) keep(ctx context.Context, s turnState, e *effect, runs []keyindex.Run) error {
	e.runs = stack(runs, s.runs, s.entry.LastRun)
	names := e.Objects()
	for _, run := range runs {
		names[run.Object] = true
	}
	return w.draft.Keep(ctx, names)
}
