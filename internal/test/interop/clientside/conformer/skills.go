package main

import (
	"context"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/skills"
)

// useSkills lists the skills. With load, it loads each and then reads its other files.
func useSkills(ctx context.Context, c *client.Client, load bool) error {
	for skill, err := range skills.List(ctx, c) {
		if err != nil {
			return err
		}
		if !load {
			continue
		}
		if _, err := skill.Load(ctx); err != nil {
			return err
		}
		for _, file := range skill.Files {
			if file.URI == skill.URI {
				continue
			}
			if _, err := skill.ReadFile(ctx, file.Path); err != nil {
				return err
			}
		}
	}
	return nil
}
