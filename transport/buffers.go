package transport

import "sync"

// maxPooled keeps one huge reply from pinning its memory.
const maxPooled = 4 << 20

// A replyBuffer is lent to a Handler for one exchange.
type replyBuffer struct{ bytes []byte }

var replyBuffers = sync.Pool{New: func() any { return &replyBuffer{make([]byte, 0, 1024)} }}

func getBuffer() *replyBuffer { return replyBuffers.Get().(*replyBuffer) }

// put gives the buffer back, as large as the reply made it grow.
func (b *replyBuffer) put(reply []byte) {
	if cap(reply) > cap(b.bytes) && cap(reply) <= maxPooled {
		b.bytes = reply[:0]
	}
	replyBuffers.Put(b)
}
