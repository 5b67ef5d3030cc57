/* Makes a plugin an ordinary program, for the sandboxes that we are compared with. */
void mcp_main(void);

int main(void)
{
    mcp_main();
    return 0;
}
