"""One mail's exchange with the SMTP server: the commands MAIL, RCPT and DATA.

A server accepts a mail only when it reads the dot that ends DATA (RFC 5321, section 4.1.1.4). So
after any failure before that dot is written, the mail was certainly not sent. `SMTP.sendmail` does
not say whether it failed before or after the dot, so the commands are sent one by one here.
"""

import asyncio
import re
from typing import cast

from aiosmtplib import (
    SMTP,
    SMTPRecipientRefused,
    SMTPResponse,
    SMTPResponseException,
    SMTPSenderRefused,
)

from outbox.common.redaction import describe_error, printable
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.smtp.messages import Mail
from relay.logs import log

_SEND_THE_DATA, _CLOSING, _TOO_LARGE = 354, 421, 552
_SIGN_IN_NEEDED = (530, 534, 535, 538)  # RFC 4954: the settings are at fault, and not the mail
_POLICY = re.compile(r"5\.7\.\d")  # RFC 3463, as for "relay access denied"
_WITH_THE_DOT = 4096  # bytes written together with the final dot, so a small mail takes one write
_Reply = SMTPResponse | SMTPResponseException


class Transaction:
    """Sends one mail over an SMTP connection, and works out the attempt's outcome.

    The connection stays open for the next mail only if this mail was accepted.
    """

    def __init__(self, client: SMTP, mail: Mail, attempt: Attempt) -> None:
        self._client, self._mail, self._attempt = client, mail, attempt
        self._refused: dict[str, _Reply] = {}
        self._sender_was_accepted = self._dot_is_written = False
        self.found_closed = False  # the server hung up before it accepted the sender

    async def run(self) -> Outcome:
        try:
            outcome = await self._send_envelope() or await self._send_message()
        except (Exception, asyncio.CancelledError) as error:
            disconnect(self._client)
            is_cut_off = isinstance(error, asyncio.CancelledError)
            if self._dot_is_written:
                raise
            self.found_closed = not (self._sender_was_accepted or is_cut_off)
            return not_sent("the mail server is too slow." if is_cut_off else describe_error(error))
        if outcome.ending is not Ending.APPLIED:
            disconnect(self._client)
        return outcome

    async def _send_envelope(self) -> Outcome | None:
        """Connect if necessary, and send the MAIL and RCPT commands.

        Return None if the message can be sent next, or else the outcome of the failure.
        """
        client, mail = self._client, self._mail
        if client.protocol is None:
            await client.connect()
        if client.is_ehlo_or_helo_needed:
            await client.ehlo()
        options = []
        if client.supports_extension("size"):
            options.append(f"SIZE={len(mail.content)}")
        if client.supports_extension("8bitmime") and not mail.content.isascii():
            options.append("BODY=8BITMIME")
        if not all(map(str.isascii, (mail.sender, *mail.recipients))):
            if not client.supports_extension("smtputf8"):
                problem = "an address is not ASCII, and the mail server lacks SMTPUTF8."
                return not_sent(f"{problem} Write a domain in its xn-- form.", Ending.REJECTED)
            options.append("SMTPUTF8")
        try:
            await client.mail(mail.sender, options=options, encoding="utf-8")
        except SMTPSenderRefused as reply:
            self.found_closed = reply.code == _CLOSING
            return _outcome_of_refusal(
                "the sender", reply, affects_all_mail=reply.code != _TOO_LARGE
            )
        self._sender_was_accepted = True
        for address in mail.recipients:
            try:
                await client.rcpt(address, encoding="utf-8")
            except SMTPRecipientRefused as reply:
                self._refused[address] = reply
                # After a temporary refusal of one recipient, send to nobody. Otherwise the retry
                # for that recipient would send the mail to the others again.
                if not _is_permanent(reply) or len(self._refused) == len(mail.recipients):
                    return _outcome_of_refusal(address, reply, bool(_POLICY.match(reply.message)))
        return None

    async def _send_message(self) -> Outcome:
        client = self._client
        reply = await client.execute_command(b"DATA")
        if reply.code != _SEND_THE_DATA:
            return _outcome_of_refusal("the mail", reply)
        if (protocol := client.protocol) is None:
            raise ConnectionResetError("the mail server hung up")
        transport = cast(asyncio.WriteTransport, protocol.transport)
        # A line's leading dot is doubled, so that the server does not take it for the end.
        content = (b"\n" + self._mail.content).replace(b"\n.", b"\n..")[1:]
        protocol.write(content[:-_WITH_THE_DOT])
        while protocol.is_connected and transport.get_write_buffer_size():
            await asyncio.sleep(0.01)
        if not self._attempt.may_start():
            return GIVEN_BACK
        self._attempt.restart_timeout()
        # This raises, having written nothing, if the connection is closed.
        protocol.write(content[-_WITH_THE_DOT:] + b".\r\n")
        self._dot_is_written = True
        reply = await protocol.read_response()
        if 400 <= reply.code < 600:
            return _outcome_of_refusal("the mail", reply)
        if not 200 <= reply.code < 300:
            return Outcome(Ending.UNKNOWN, f"The mail server answered {_reply_text(reply)}")
        return Outcome(Ending.APPLIED, result=self._result(reply))

    def _result(self, reply: SMTPResponse) -> dict[str, object]:
        result: dict[str, object] = {
            "message_id": self._mail.message_id,
            "reply": _reply_text(reply),
        }
        if self._refused:
            result["refused"] = {
                address: _reply_text(why) for address, why in self._refused.items()
            }
            effect = self._attempt.effect
            words = effect.destination, printable(effect.key), len(self._refused)
            log.warning("%s %s was sent, but not to the %d `refused` in its result.", *words)
        return result


def disconnect(client: SMTP) -> None:
    """Close the connection at once. `SMTP.close` alone would go on writing what is buffered."""
    if client.transport is not None:
        cast(asyncio.WriteTransport, client.transport).abort()
    client.close()


def _is_permanent(reply: _Reply) -> bool:
    return 500 <= reply.code < 600 and reply.code not in _SIGN_IN_NEEDED


def _outcome_of_refusal(what: str, reply: _Reply, affects_all_mail: bool = False) -> Outcome:
    detail = f"The mail server refused {what}: {_reply_text(reply)}"
    if reply.code in _SIGN_IN_NEEDED:
        detail += ". Check username, password and tls."
    if _is_permanent(reply):
        return Outcome(Ending.REJECTED, detail, no_route=affects_all_mail)
    return Outcome(Ending.NOT_APPLIED, detail, sent=False)


def _reply_text(reply: _Reply) -> str:
    # aiosmtplib keeps bytes that are not UTF-8 as surrogates, which can't be stored.
    return f"{reply.code} {reply.message[:500]}".encode(errors="replace").decode()
