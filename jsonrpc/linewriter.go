package jsonrpc

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	maxQueued  = 1 << 20  // Writers wait once this much is queued.
	writeChunk = 64 << 10 // A slow peer shows progress at this grain.
)

// A lineWriter queues lines and writes them on a goroutine that runs only while
// there are some. Lines queued during one write go out together in the next.
type lineWriter struct {
	w       io.Writer
	timeout time.Duration

	mu           sync.Mutex
	queue, spare []byte
	flushing     bool
	err          error
	progress     chan struct{} // Made by a waiter; closed after the next chunk.
}

func (l *lineWriter) write(message []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && len(l.queue) >= maxQueued {
		l.await()
	}
	if l.err != nil {
		return l.err
	}
	l.queue = append(append(l.queue, message...), '\n')
	if !l.flushing {
		l.flushing = true
		go l.flush()
	}
	return nil
}

func (l *lineWriter) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && len(l.queue) > 0 {
		batch := l.queue
		l.queue, l.spare = l.spare, nil
		for chunk := range slices.Chunk(batch, writeChunk) {
			l.mu.Unlock()
			_, err := l.w.Write(chunk)
			l.mu.Lock()
			l.wake()
			if err != nil {
				l.err = err
				break
			}
		}
		if cap(batch) <= 2*maxQueued {
			l.spare = batch[:0]
		}
	}
	l.flushing = false
}

func (l *lineWriter) wake() {
	if l.progress != nil {
		close(l.progress)
		l.progress = nil
	}
}

// await releases the lock until the peer reads or is given up on.
func (l *lineWriter) await() {
	if l.progress == nil {
		l.progress = make(chan struct{})
	}
	progress := l.progress
	var expired <-chan time.Time
	if l.timeout > 0 {
		expired = time.After(l.timeout)
	}
	l.mu.Unlock()
	select {
	case <-progress:
		l.mu.Lock()
	case <-expired:
		l.mu.Lock()
		l.err = fmt.Errorf("the peer read nothing for %v (WriteTimeout)", l.timeout)
		l.wake()
	}
}

func (l *lineWriter) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && l.flushing {
		l.await()
	}
	err := l.err
	if err == nil {
		l.err = io.ErrClosedPipe
	}
	return err
}
