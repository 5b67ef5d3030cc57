/* The parts of MCP that `withhold` under [tools] can name. */
#pragma once

enum feature {
    FEATURE_NONE,
    FEATURE_RESOURCES,
    FEATURE_PROMPTS,
    FEATURE_SAMPLING,
    FEATURE_ELICITATION,
    FEATURE_ROOTS,
    FEATURE_COUNT,
};
