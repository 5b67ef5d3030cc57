/* Forecasts from Open-Meteo over HTTPS: a plugin that needs the internet and nothing local. */
#include "plugins/sdk/mcp-plugin.h"

#include <curl/curl.h>

#define FORECAST_URL                                                                         \
    "https://api.open-meteo.com/v1/forecast?latitude=%.4f&longitude=%.4f&forecast_days=%lld" \
    "&temperature_unit=%s&timezone=auto&current=temperature_2m,weather_code,wind_speed_10m"  \
    "&daily=weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum"

#define SOURCE "Weather data by Open-Meteo.com (CC BY 4.0)"

enum {
    DEFAULT_DAYS = 3,
    TIMEOUT_SECONDS = 20,
    REPLY_LIMIT = 64 * 1024,
};

/* The WMO's codes that Open-Meteo uses. */
static const char *const conditions[100] = {
    [0] = "clear sky",
    [1] = "mainly clear",
    [2] = "partly cloudy",
    [3] = "overcast",
    [45] = "fog",
    [48] = "rime fog",
    [51] = "light drizzle",
    [53] = "drizzle",
    [55] = "dense drizzle",
    [56] = "light freezing drizzle",
    [57] = "freezing drizzle",
    [61] = "light rain",
    [63] = "rain",
    [65] = "heavy rain",
    [66] = "light freezing rain",
    [67] = "freezing rain",
    [71] = "light snow",
    [73] = "snow",
    [75] = "heavy snow",
    [77] = "snow grains",
    [80] = "light showers",
    [81] = "showers",
    [82] = "heavy showers",
    [85] = "light snow showers",
    [86] = "heavy snow showers",
    [95] = "thunderstorm",
    [96] = "strong thunderstorm",
    [99] = "heavy thunderstorm",
};

static const char *condition_of(const json_t *code)
{
    json_int_t number = json_is_integer(code) ? json_integer_value(code) : -1;
    return number >= 0 && number < 100 && conditions[number] ? conditions[number] : "unknown";
}

static int stop_if_cancelled(void *call, curl_off_t download_total, curl_off_t downloaded,
                             curl_off_t upload_total, curl_off_t uploaded)
{
    (void)download_total, (void)downloaded, (void)upload_total, (void)uploaded;
    return mcp_cancelled(call);
}

/* One handle serves every call, which keeps the connection alive between them. libcurl heeds the
 * proxy variables by itself, but leaves those that name a trust store to the program. */
static CURL *shared_handle(void)
{
    static CURL *curl;
    if (curl || !(curl = curl_easy_init()))
        return curl;
    const char *bundle = getenv("CURL_CA_BUNDLE");
    if (!bundle || !*bundle)
        bundle = getenv("SSL_CERT_FILE");
    if (bundle && *bundle) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mcp-switchboard-weather/" VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, stop_if_cancelled);
    return curl;
}

/* Writes the body to the file, and returns the HTTP status, or 0 after mcp_error. */
static long download(struct mcp_call *call, const char *url, FILE *body)
{
    static char reason[CURL_ERROR_SIZE];
    CURL *curl = shared_handle();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    if (code == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    else if (code == CURLE_WRITE_ERROR)
        mcp_error(call, "Open-Meteo's reply is longer than %d bytes", REPLY_LIMIT);
    else
        mcp_error(call, "Cannot reach Open-Meteo: %s", *reason ? reason : curl_easy_strerror(code));
    return status;
}

/* The service's reply, or NULL after mcp_error. */
static json_t *fetch(struct mcp_call *call, const char *url)
{
    FILE *body = fmemopen(NULL, REPLY_LIMIT, "w+");
    if (!body) {
        mcp_error(call, "Out of memory");
        return NULL;
    }
    setbuf(body, NULL);
    long status = download(call, url, body);
    json_t *reply = fseek(body, 0, SEEK_SET) == 0 ? json_loadf(body, 0, NULL) : NULL;
    (void)fclose(body);
    if (status == 200 && reply)
        return reply;
    const char *reason = json_string_value(json_object_get(reply, "reason"));
    if (status != 0)
        mcp_error(call, "Open-Meteo answered with status %ld: %s", status,
                  reason ? reason : "its reply is no forecast");
    json_decref(reply);
    return NULL;
}

static json_t *on_day(const json_t *daily, const char *column, size_t day)
{
    return json_array_get(json_object_get(daily, column), day);
}

/* Open-Meteo gives a column for each variable, with null where a value is unknown. */
static json_t *days_of(const json_t *daily)
{
    json_t *days = json_array();
    for (size_t day = 0; on_day(daily, "time", day); day++) {
        json_t *row = json_pack("{s:O, s:s, s:O?, s:O?, s:O?}", "date", on_day(daily, "time", day),
                                "conditions", condition_of(on_day(daily, "weather_code", day)),
                                "low", on_day(daily, "temperature_2m_min", day), "high",
                                on_day(daily, "temperature_2m_max", day), "precipitation",
                                on_day(daily, "precipitation_sum", day));
        json_array_append_new(days, row);
    }
    return days;
}

/* NULL if the reply lacks a part. */
static json_t *forecast_of(json_t *reply)
{
    const char *zone, *degrees, *speed, *depth;
    json_t *now, *daily;
    if (json_unpack(reply, "{s:s, s:{s:s, s:s}, s:{s:s}, s:o, s:o}", "timezone", &zone,
                    "current_units", "temperature_2m", &degrees, "wind_speed_10m", &speed,
                    "daily_units", "precipitation_sum", &depth, "current", &now, "daily", &daily))
        return NULL;
    return json_pack("{s:s, s:{s:s, s:s, s:s}, s:{s:O, s:s, s:O?, s:O?}, s:o, s:s}", "timezone",
                     zone, "units", "temperature", degrees, "wind", speed, "precipitation", depth,
                     "now", "time", json_object_get(now, "time"), "conditions",
                     condition_of(json_object_get(now, "weather_code")), "temperature",
                     json_object_get(now, "temperature_2m"), "wind",
                     json_object_get(now, "wind_speed_10m"), "days", days_of(daily), "source",
                     SOURCE);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "unknown";
}

static void print_measure(FILE *out, const char *label, const json_t *value, const char *unit)
{
    if (json_is_number(value))
        (void)fprintf(out, ", %s%g %s", label, json_number_value(value), unit);
}

static void print_forecast(FILE *out, const json_t *forecast)
{
    const json_t *units = json_object_get(forecast, "units");
    const json_t *now = json_object_get(forecast, "now");
    const json_t *days = json_object_get(forecast, "days");
    const char *degrees = text_of(units, "temperature");
    (void)fprintf(out, "Now (%s, %s): %s", text_of(now, "time"), text_of(forecast, "timezone"),
                  text_of(now, "conditions"));
    print_measure(out, "", json_object_get(now, "temperature"), degrees);
    print_measure(out, "wind ", json_object_get(now, "wind"), text_of(units, "wind"));
    for (size_t i = 0; i < json_array_size(days); i++) {
        const json_t *day = json_array_get(days, i);
        (void)fprintf(out, "\n%s: %s", text_of(day, "date"), text_of(day, "conditions"));
        print_measure(out, "low ", json_object_get(day, "low"), degrees);
        print_measure(out, "high ", json_object_get(day, "high"), degrees);
        print_measure(out, "precipitation ", json_object_get(day, "precipitation"),
                      text_of(units, "precipitation"));
    }
    (void)fputs("\n" SOURCE, out);
}

static void answer(struct mcp_call *call, json_t *forecast)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        print_forecast(out, forecast);
        if (fclose(out) == 0)
            mcp_text(call, "%s", text);
    }
    free(text);
    mcp_structured(call, forecast);
}

static void get_forecast(struct mcp_call *call)
{
    char url[sizeof FORECAST_URL + 64];
    (void)snprintf(url, sizeof url, FORECAST_URL, mcp_number(call, "latitude", 0),
                   mcp_number(call, "longitude", 0), mcp_integer(call, "days", DEFAULT_DAYS),
                   mcp_string(call, "temperature_unit", "celsius"));
    json_t *reply = fetch(call, url);
    if (!reply)
        return;
    json_t *forecast = forecast_of(reply);
    json_decref(reply);
    if (forecast)
        answer(call, forecast);
    else
        mcp_error(call, "Open-Meteo's reply lacks part of the forecast");
}

static const struct mcp_field place[] = {
    {.name = "latitude",
     .type = MCP_NUMBER,
     .description = "Degrees north (WGS84).",
     .minimum = -90,
     .maximum = 90},
    {.name = "longitude",
     .type = MCP_NUMBER,
     .description = "Degrees east (WGS84).",
     .minimum = -180,
     .maximum = 180},
    {.name = "days",
     .type = MCP_INTEGER,
     .description = "How many days, today included. The default is 3.",
     .optional = true,
     .minimum = 1,
     .maximum = 16},
    {.name = "temperature_unit", .optional = true, .choices = MCP_CHOICES("celsius", "fahrenheit")},
    {0},
};

static const struct mcp_field forecast_parts[] = {
    {.name = "timezone", .description = "The place's zone, in which times and dates are given."},
    {.name = "units", .type = MCP_OBJECT, .description = "Of temperature, wind and precipitation."},
    {.name = "now", .type = MCP_OBJECT, .description = "time, conditions, temperature, wind."},
    {.name = "days",
     .type = MCP_ARRAY,
     .description = "For each day: date, conditions, low, high, precipitation."},
    {.name = "source"},
    {0},
};

static const struct mcp_tool tools[] = {
    {
        .name = "get_forecast",
        .description = "The current weather and a daily forecast for a place.",
        .run = get_forecast,
        .arguments = place,
        .results = forecast_parts,
        .hints = MCP_READ_ONLY,
    },
    {0},
};

static const struct mcp_server server = {.name = "weather", .version = VERSION, .tools = tools};

MCP_MAIN(server)
