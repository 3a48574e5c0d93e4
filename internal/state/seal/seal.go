// Package seal encrypts and authenticates the values that a server hands to
// clients and later takes back.
//
// A sealed value is unpadded base64url of a format byte (1), a 16-byte random
// salt, and AES-256-GCM ciphertext. Its key is HKDF-SHA256 of a configured key
// with that salt, the purpose and the server's name. Each key seals once, so the
// nonce is zero. The format byte and the binding are the additional data.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// MinKeyBytes is the length of the shortest key.
	MinKeyBytes = 32

	format     = 1
	headerSize = 1 + 16
	expirySize = 8
)

// The ways in which Open fails.
var (
	ErrInvalid = errors.New("it was not issued by this server for this caller and request")
	ErrExpired = errors.New("it has expired")
)

var (
	encoding = base64.RawURLEncoding.Strict()
	nonce    [12]byte
)

// A Sealer is safe for concurrent use.
type Sealer struct {
	server string
	keys   [][]byte
}

// New returns a Sealer that seals with the first key and opens with any. With no
// keys it makes a random one.
func New(server string, keys [][]byte) (*Sealer, error) {
	s := &Sealer{server: server}
	for i, key := range keys {
		if len(key) < MinKeyBytes {
			return nil, fmt.Errorf("key %d has %d bytes; it needs at least %d", i, len(key), MinKeyBytes)
		}
		s.keys = append(s.keys, slices.Clone(key))
	}
	if len(keys) == 0 {
		s.keys = [][]byte{[]byte(rand.Text() + rand.Text())}
	}
	return s, nil
}

// Seal hides plain. Open needs the same purpose and binding, before the expiry.
func (s *Sealer) Seal(purpose string, binding, plain []byte, expires time.Time) string {
	header := make([]byte, headerSize)
	header[0] = format
	_, _ = rand.Read(header[1:])                   // It never fails.
	seconds := expires.Add(time.Second - 1).Unix() // Rounded up, so that nothing expires early.
	plain = append(binary.BigEndian.AppendUint64(nil, uint64(seconds)), plain...)
	return encoding.EncodeToString(s.cipher(s.keys[0], header, purpose).Seal(header, nonce[:], plain, additional(binding)))
}

// Open returns what was sealed, and when it expires.
func (s *Sealer) Open(purpose string, binding []byte, sealed string) ([]byte, time.Time, error) {
	data, err := encoding.DecodeString(sealed)
	// The decoder skips line breaks, which would give a value many spellings.
	if err != nil || len(data) < headerSize+expirySize || data[0] != format || encoding.EncodedLen(len(data)) != len(sealed) {
		return nil, time.Time{}, ErrInvalid
	}
	for _, key := range s.keys {
		plain, err := s.cipher(key, data, purpose).Open(nil, nonce[:], data[headerSize:], additional(binding))
		if err != nil || len(plain) < expirySize {
			continue
		}
		expires := time.Unix(int64(binary.BigEndian.Uint64(plain)), 0)
		if time.Now().After(expires) {
			return nil, expires, ErrExpired
		}
		return plain[expirySize:], expires, nil
	}
	return nil, time.Time{}, ErrInvalid
}

func additional(binding []byte) []byte { return append([]byte{format}, binding...) }

func (s *Sealer) cipher(key, header []byte, purpose string) cipher.AEAD {
	subkey, err := hkdf.Key(sha256.New, key, header[1:headerSize], "tenon\x00"+purpose+"\x00"+s.server, 32)
	must(err)
	block, err := aes.NewCipher(subkey)
	must(err)
	aead, err := cipher.NewGCM(block)
	must(err)
	return aead
}

// must guards calls that fail only for sizes other than the fixed ones used here.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
