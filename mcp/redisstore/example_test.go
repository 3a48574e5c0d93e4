package redisstore_test

import (
	"context"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/redisstore"
)

func ExampleNew() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()

	srv := mcp.NewServer("tickets", "1.0.0", &mcp.Options{
		Keys:  [][]byte{[]byte(os.Getenv("TENON_KEY"))},
		Store: redisstore.New(client),
	})
	if err := srv.Run(context.Background(), &mcp.RunOptions{Addr: ":8080"}); err != nil {
		log.Print(err)
	}
}
