package stage

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakefs-mount/parquetio"
)

// budgetBytes bounds the memory of the row groups that are submitted and not yet written.
const budgetBytes = 160 << 20

// pipeline encodes row groups in parallel, and writes them in the order of their submission.
type pipeline struct {
	ctx    context.Context // its cause is the first failure
	fail   context.CancelCauseFunc
	budget *semaphore.Weighted
	cores  chan struct{}
	queue  chan *job
	drain  func() error // waits for all jobs; nothing may be submitted afterwards
}

// job is a part of a row group of a partition. A job with no rows ends the partition's current file.
type job struct {
	partition    *partition
	rows, weight int64
	first        int // the part's first leaf

	encoded sync.WaitGroup
	chunks  []*parquetio.Chunk
	err     error
}

func startPipeline(ctx context.Context, files *fileSet) *pipeline {
	cores := runtime.GOMAXPROCS(0)
	p := &pipeline{budget: semaphore.NewWeighted(budgetBytes), cores: make(chan struct{}, cores), queue: make(chan *job, 2*cores)}
	p.ctx, p.fail = context.WithCancelCause(ctx)
	var writing sync.WaitGroup
	writing.Go(func() {
		for j := range p.queue {
			if err := p.write(j, files); err != nil {
				p.fail(err)
			}
			p.budget.Release(j.weight)
		}
	})
	p.drain = sync.OnceValue(func() error {
		close(p.queue)
		writing.Wait()
		defer p.fail(nil)
		return context.Cause(p.ctx)
	})
	return p
}

func (p *pipeline) write(j *job, files *fileSet) error {
	switch j.encoded.Wait(); {
	case j.err != nil || p.ctx.Err() != nil:
		return j.err
	case j.rows == 0:
		return files.end(j.partition)
	}
	return files.add(j.partition, j.rows, j.first, j.chunks)
}

func (p *pipeline) submit(to *partition, rows int64, part parquetio.Part) error {
	j := &job{partition: to, rows: rows, weight: min(part.Weight, budgetBytes), first: part.First}
	if p.budget.Acquire(p.ctx, j.weight) != nil {
		return context.Cause(p.ctx)
	}
	p.cores <- struct{}{}
	j.encoded.Go(func() {
		j.chunks, j.err = part.Encode(nil)
		<-p.cores
	})
	p.queue <- j
	return nil
}

// awaitEncoders waits until all submitted jobs are encoded, by taking every core.
func (p *pipeline) awaitEncoders() {
	for range cap(p.cores) {
		p.cores <- struct{}{}
	}
	for range cap(p.cores) {
		<-p.cores
	}
}

func (p *pipeline) endFile(of *partition) error {
	p.queue <- &job{partition: of}
	return context.Cause(p.ctx)
}
