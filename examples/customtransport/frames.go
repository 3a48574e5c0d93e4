package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/tenon/tenon/jsonrpc"
)

const (
	maxFrame = jsonrpc.DefaultMaxMessageBytes
	// writeTimeout is how long a peer may take to accept one frame.
	writeTimeout = 30 * time.Second
)

// frames is a jsonrpc.Stream: each message follows its length, in four big-endian
// bytes. It knows nothing of MCP, and serves both ends of a connection.
type frames struct {
	conn    net.Conn
	skip    int64 // The length of a refused frame that is still to be read.
	writing sync.Mutex
}

func (f *frames) Read() ([]byte, error) {
	if _, err := io.CopyN(io.Discard, f.conn, f.skip); err != nil {
		return nil, err
	}
	f.skip = 0
	var size uint32
	if err := binary.Read(f.conn, binary.BigEndian, &size); err != nil {
		return nil, err // io.EOF between frames is the orderly end.
	}
	if size > maxFrame { // With this error the client gets a reply, and can go on.
		f.skip = int64(size)
		return nil, fmt.Errorf("%w: the frame has %d bytes, and the limit is %d", jsonrpc.ErrTooLarge, size, maxFrame)
	}
	var message bytes.Buffer // It grows with what arrives, not with what is promised.
	if n, err := message.ReadFrom(io.LimitReader(f.conn, int64(size))); err != nil {
		return nil, err
	} else if n < int64(size) {
		return nil, fmt.Errorf("a frame of %d bytes ended after %d: %w", size, n, io.ErrUnexpectedEOF)
	}
	return message.Bytes(), nil
}

func (f *frames) Write(message []byte) error {
	if uint64(len(message)) > math.MaxUint32 {
		return jsonrpc.ErrTooLarge
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if err := f.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	frame := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(message))), message}
	if _, err := frame.WriteTo(f.conn); err != nil {
		_ = f.conn.Close() // Nothing can follow half a frame.
		return err
	}
	return nil
}

// Close also ends a Read that is waiting.
func (f *frames) Close() error { return f.conn.Close() }
