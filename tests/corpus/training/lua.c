/* Count the words of a file, sieve primes, solve eight queens and integrate. */
#include "../common.h"
#include <lauxlib.h>
#include <lualib.h>
static const char script[] =
    "local counts, words = {}, {}\n"
    "for w in io.open(path):read(100000):gmatch('[%a_]+') do\n"
    "  if not counts[w] then words[#words + 1] = w end\n"
    "  counts[w] = (counts[w] or 0) + 1\n"
    "end\n"
    "table.sort(words, function(a, b) return counts[a] < counts[b] end)\n"
    "for i, w in ipairs(words) do words[i] = ('%s=%d'):format(w:upper(), counts[w]) end\n"
    "local sieve, primes = {}, 0\n"
    "for i = 2, 20000 do\n"
    "  if not sieve[i] then primes = primes + 1 for j = i * i, 20000, i do sieve[j] = true end end\n"
    "end\n"
    "local function queens(row, columns, left, right)\n"
    "  if row == 8 then return 1 end\n"
    "  local n = 0\n"
    "  for c = 0, 7 do\n"
    "    local b = 1 << c\n"
    "    if (columns | left | right) & b == 0 then\n"
    "      n = n + queens(row + 1, columns | b, (left | b) << 1, (right | b) >> 1)\n"
    "    end\n"
    "  end\n"
    "  return n\n"
    "end\n"
    "local area = 0.0\n"
    "for i = 1, 10000 do local p = {x = i / 10000} area = area + math.sqrt(1 - p.x * p.x) end\n"
    "assert(primes == 2262 and queens(0, 0, 0, 0) == 92 and area > 7800 and #table.concat(words) > 0)\n";
int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    CHECK(argc == 2 && L);
    luaL_openlibs(L);
    lua_pushstring(L, argv[1]);
    lua_setglobal(L, "path");
    CHECK(!luaL_dostring(L, script));
    lua_close(L);
    return 0;
}
