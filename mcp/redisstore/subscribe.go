package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pingEvery  = time.Second
	maxSilence = 5 * time.Second
	maxUnread  = 4096
)

var (
	errSilent      = fmt.Errorf("no reply for %v", maxSilence)
	errReconnected = errors.New("the connection was replaced")
	errUnread      = errors.New("too many messages are unread")
)

func (s *store) Subscribe(ctx context.Context, topic string) (<-chan []byte, error) {
	ctx, end := context.WithCancelCause(ctx)
	confirmed, received := make(chan struct{}), make(chan []byte)
	go func() {
		silence := time.AfterFunc(maxSilence, func() { end(errSilent) })
		defer silence.Stop()
		end(s.receive(ctx, topic, silence, confirmed, received))
	}()
	select {
	case <-confirmed:
	case <-ctx.Done():
		return nil, fmt.Errorf("redisstore: subscribe: %w", context.Cause(ctx))
	}

	// This goroutine never touches a socket, so the channel closes on time.
	messages := make(chan []byte, maxUnread)
	go func() {
		defer close(messages)
		for {
			select {
			case message := <-received:
				select {
				case messages <- message:
				default:
					end(errUnread)
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages, nil
}

// receive returns as soon as a message may have been missed. The client reconnects
// by itself; that shows as an error or as a second confirmation.
func (s *store) receive(ctx context.Context, topic string, silence *time.Timer, confirmed chan<- struct{}, received chan<- []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	sub := s.client.Subscribe(ctx, topic)
	context.AfterFunc(ctx, func() { _ = sub.Close() }) // It interrupts Receive.
	for {
		reply, err := sub.Receive(ctx)
		if err != nil {
			return err
		}
		silence.Reset(maxSilence)
		switch reply := reply.(type) {
		case *redis.Subscription:
			if confirmed == nil {
				return errReconnected
			}
			close(confirmed)
			confirmed = nil
			go ping(ctx, sub)
		case *redis.Message:
			select {
			case received <- []byte(reply.Payload):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// ping keeps a live connection from being silent.
func ping(ctx context.Context, sub *redis.PubSub) {
	ticks := time.Tick(pingEvery)
	for {
		select {
		case <-ticks:
			_ = sub.Ping(ctx) // A failure reaches receive, or leaves it in silence.
		case <-ctx.Done():
			return
		}
	}
}
